select order_id, customer_id, product_id, quantity, ordered_at::date as day
from {{ source('landing', 'orders') }}
where status = 'paid'
