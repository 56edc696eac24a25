{{ config(materialized='ephemeral') }}

select orders.order_id, orders.day, orders.quantity * products.price as amount
from {{ ref('stg_orders') }} as orders
join {{ ref('products') }} as products on products.product_id = orders.product_id
