select customers.email, countries.country
from {{ ref('stg_customers') }} as customers
join {{ ref('countries') }} as countries on countries.code = customers.country_code
