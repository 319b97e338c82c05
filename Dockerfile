FROM python:3.13-slim
COPY pyproject.toml README.md LICENSE /src/
COPY driftd /src/driftd
RUN pip install --no-cache-dir /src && rm -r /src
RUN install -d -o 10001 -g 10001 /data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 4318
ENTRYPOINT ["driftd"]
CMD ["daemon"]
