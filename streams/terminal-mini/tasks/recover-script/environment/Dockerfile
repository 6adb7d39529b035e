FROM python:3.12-slim
RUN command -v git || (apt-get update && apt-get install -y --no-install-recommends git)
WORKDIR /app
COPY files/ ./
