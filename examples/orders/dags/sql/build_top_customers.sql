CREATE OR REPLACE TABLE mart.top_customers AS
WITH customers AS (
    SELECT *
    FROM raw.customers
    QUALIFY ROW_NUMBER() OVER (PARTITION BY customer_id ORDER BY updated_at DESC) = 1
)
SELECT LOWER(customers.email) AS email, SUM(orders.amount) AS spent
FROM core.paid_orders AS orders
JOIN customers ON customers.customer_id = orders.customer_id
GROUP BY 1
HAVING SUM(orders.amount) >= 100
