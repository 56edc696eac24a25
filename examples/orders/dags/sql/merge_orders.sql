-- An order comes again whenever it changes, so the latest version wins.
MERGE INTO core.orders AS known
USING (
    SELECT *, created_at::DATE AS ordered_on
    FROM raw.orders
    QUALIFY ROW_NUMBER() OVER (PARTITION BY order_id ORDER BY updated_at DESC) = 1
) AS latest
ON known.order_id = latest.order_id
WHEN MATCHED THEN
    UPDATE SET status = latest.status, amount = latest.amount
WHEN NOT MATCHED THEN
    INSERT (order_id, customer_id, category, status, amount, ordered_on)
    VALUES (latest.order_id, latest.customer_id, latest.category, latest.status, latest.amount, latest.ordered_on)
