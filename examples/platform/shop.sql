-- The source database of the example.
CREATE TABLE orders (
    id bigint PRIMARY KEY,
    customer_email text NOT NULL,
    ordered_on date NOT NULL,
    status text NOT NULL,
    amount numeric(12, 2) NOT NULL,
    discount numeric(12, 2) NOT NULL
);

INSERT INTO orders
SELECT n,
       'customer' || n % 40 || '@example.com',
       date '2026-05-11' + n % 3,
       CASE WHEN n % 10 = 0 THEN 'cancelled' ELSE 'paid' END,
       10 + n * n % 97 * 0.37,
       n % 4 * 0.5
FROM generate_series(1, 300) AS n;
