-- The tables that the shop's own systems fill. dbt reads them as sources.
CREATE SCHEMA landing;

CREATE TABLE landing.customers (customer_id int, email text, country_code text, updated_at timestamp);
INSERT INTO landing.customers VALUES
    (1, 'first@example.com', 'NO', '2026-05-01'),
    (2, 'second@example.com', 'PT', '2026-05-02');

CREATE TABLE landing.orders (order_id int, customer_id int, product_id int, quantity int, status text, ordered_at timestamp);
INSERT INTO landing.orders VALUES
    (1, 1, 1, 2, 'paid', '2026-05-10 09:00'),
    (2, 2, 2, 1, 'paid', '2026-05-11 14:30'),
    (3, 2, 1, 5, 'cancelled', '2026-05-11 15:00');
