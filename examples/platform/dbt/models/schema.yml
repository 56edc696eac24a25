version: 2
sources:
  - name: landing
    tables:
      - name: orders
models:
  - name: daily_revenue
    description: Revenue from paid orders, by day.
    columns:
      - name: day
        data_tests: [unique]
      - name: revenue
        data_tests: [not_null]
      - name: customers
