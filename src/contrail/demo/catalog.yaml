# What capture cannot know: who looks at the data, who owns it, and what is personal. `contrail apply` loads this.
consumers:
  - name: Sales Overview
    type: dashboard
    owners: [sales]
    description: Revenue and buyers by day and country.
    reads:
      - dataset: mart.daily_revenue
        columns: [order_date, country, revenue, buyers]

datasets:
  - name: shop.db/customers
    owners: [shop-engineering]
    description: One row for each customer of the shop.
    columns:
      email: {tags: [pii], description: Where receipts go.}
  - name: shop.db/orders
    owners: [shop-engineering]
    description: One row for each order, paid or cancelled.
  - name: mart.daily_revenue
    owners: [analytics]
    description: Paid orders by day and country.
