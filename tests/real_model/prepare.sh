#!/usr/bin/env bash
# Puts llama.cpp, and SmolLM2-135M-Instruct in several quantisations, in a folder.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"
[ -f Q4_0.gguf ] && exit 0

command -v micromamba >/dev/null || { echo "install micromamba, which fetches llama.cpp" >&2; exit 2; }
[ -d llama ] || micromamba create -q -y -p "$PWD/llama" -c conda-forge 'llama.cpp=9222=cpu*'
python3 -m venv venv && venv/bin/pip install -q huggingface_hub gguf
venv/bin/hf download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir model \
    config.json model.safetensors tokenizer.json tokenizer_config.json
venv/bin/python "$here/to_gguf.py" model f16.gguf
for kind in Q8_0 Q2_K Q5_0 Q4_0; do
    llama/bin/llama-quantize f16.gguf quantised.tmp "$kind" 1 >>quantize.log 2>&1
    mv quantised.tmp "$kind.gguf"
done
rm -r f16.gguf model venv
