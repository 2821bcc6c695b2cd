#!/bin/sh
# install.sh ROLE VARIANT VENV WHEEL: a virtual environment with what one image needs and no more.
set -eu
role=$1 variant=$2 venv=$3 wheel=$4

extras=otel
if [ "$role" = trainer ] || [ "$variant" = cuda ]; then extras=otel,torch; fi
python3 -m venv "$venv"
pip="$venv/bin/python -m pip --quiet --no-cache-dir --disable-pip-version-check"
$pip install "$wheel[$extras]"
packages=$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')

case $role in
  trainer) ;;
  gateway)
    $pip uninstall --yes onnxruntime
    rm -r "$packages"/oakgall_services/*/models
    ;;
  *)
    $pip uninstall --yes alembic dbos flask flask-openapi3 flask-openapi3-swagger gunicorn obstore psycopg \
      psycopg-binary sqlalchemy werkzeug jinja2 mako python-dateutil pyyaml standardwebhooks httpx httpcore anyio \
      lxml rapidfuzz rich pygments markdown-it-py click greenlet tzdata croniter blinker h11 itsdangerous mdurl
    rm -r "$packages"/onnxruntime/quantization "$packages"/onnxruntime/tools
    if [ "$role" != services ]; then
      [ -d "$packages/oakgall_services/$role" ] || { echo "unknown ROLE '$role'" >&2; exit 1; }
      find "$packages/oakgall_services" -type d -name models ! -path "*/oakgall_services/$role/*" -prune -exec rm -r {} +
    fi
    ;;
esac
$pip uninstall --yes pip setuptools
cd "$packages"
rm -rf cv2/data numpy/distutils numpy/f2py numpy/_core/include onnxruntime/transformers onnxruntime/capi/libonnxruntime.so* \
  PIL/_avif.* pillow.libs/libavif*
find numpy cv2 -name '*.pyi' -delete
find numpy -type d -name tests -prune -exec rm -r {} +
