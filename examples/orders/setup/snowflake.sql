CREATE SCHEMA IF NOT EXISTS raw;
CREATE SCHEMA IF NOT EXISTS core;
CREATE SCHEMA IF NOT EXISTS mart;

CREATE STAGE raw.lake URL = 's3://acme-lake/' STORAGE_INTEGRATION = lake;

CREATE TABLE raw.customers (customer_id INT, email TEXT, country TEXT, updated_at TIMESTAMP);
CREATE TABLE raw.orders (
    order_id INT, customer_id INT, category TEXT, status TEXT, amount NUMBER(12, 2),
    created_at TIMESTAMP, updated_at TIMESTAMP
);
CREATE TABLE core.orders (
    order_id INT, customer_id INT, category TEXT, status TEXT, amount NUMBER(12, 2), ordered_on DATE
);
CREATE VIEW core.paid_orders AS
SELECT order_id, customer_id, category, amount, ordered_on FROM core.orders WHERE status = 'paid';
