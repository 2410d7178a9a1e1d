FROM python:3.14-slim
WORKDIR /app
COPY requirements.txt .
RUN pip install --no-deps --no-compile --no-cache-dir -r requirements.txt
COPY serve.py .
COPY newsclf newsclf
COPY model model

# One start checks the image, and compiles the Python and the kernels that later starts will use.
ENV NUMBA_CACHE_DIR=/var/cache/numba
RUN python -c "import newsclf; newsclf.serve('model', port=0, workers=1).close()" \
    && chmod -R a+rX /app && chown -R nobody /var/cache/numba
USER nobody

EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["python", "serve.py", "--host", "0.0.0.0"]
