sources:
  - name: landing
    tables:
      - name: customers
      - name: orders
