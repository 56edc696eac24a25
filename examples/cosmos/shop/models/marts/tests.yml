models:
  - name: sales
    columns:
      - name: order_id
        data_tests: [unique]
      - name: amount
        data_tests: [not_null]
