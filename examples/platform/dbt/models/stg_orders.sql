select order_id, customer_key, day, net_amount
from {{ source('landing', 'orders') }}
