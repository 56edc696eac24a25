FROM python:3.12-slim
RUN pip install --no-cache-dir boto3 pandas pyarrow
COPY clean_orders.py /app/
USER 1000
ENTRYPOINT ["python", "/app/clean_orders.py"]
