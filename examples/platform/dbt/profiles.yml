warehouse:
  target: default
  outputs:
    default:
      type: postgres
      host: "{{ env_var('WAREHOUSE_HOST') }}"
      port: "{{ env_var('WAREHOUSE_PORT') | int }}"
      dbname: "{{ env_var('WAREHOUSE_DATABASE') }}"
      user: "{{ env_var('WAREHOUSE_USER') }}"
      password: "{{ env_var('DBT_ENV_SECRET_WAREHOUSE_PASSWORD') }}"
      schema: mart
