consumers:
  - name: Revenue Overview
    owners: [finance]
    url: https://bi.example.com/d/revenue
    reads:
      - dataset: mart.daily_revenue
        columns: [day, revenue]
datasets:
  - name: shop.public.orders
    columns:
      customer_email: {tags: [pii]}
