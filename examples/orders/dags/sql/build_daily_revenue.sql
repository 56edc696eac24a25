CREATE OR REPLACE TABLE mart.daily_revenue AS
SELECT ordered_on, category, COUNT(order_id) AS orders, SUM(amount) AS revenue
FROM core.paid_orders
GROUP BY ordered_on, category
