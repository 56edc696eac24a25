CREATE TABLE customers (customer_id int PRIMARY KEY, email text, phone text, country text, updated_at timestamp);
CREATE TABLE products (sku text PRIMARY KEY, title text, category text);
