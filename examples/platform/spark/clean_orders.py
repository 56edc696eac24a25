"""Keep the paid orders, take off their discounts, and hash the customer's address."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

source, target = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
orders = spark.read.parquet(source)
cleaned = orders.where(orders.status == "paid").select(
    orders.id.alias("order_id"),
    f.sha2(orders.customer_email, 256).alias("customer_key"),
    (orders.amount - orders.discount).alias("net_amount"),
    orders.day,
)
cleaned.write.mode("overwrite").partitionBy("day").parquet(target)
spark.stop()
