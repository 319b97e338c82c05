#!/usr/bin/env bash
# Puts llama.cpp, and SmolLM2-135M-Instruct in a fine and a coarse quantisation, in a folder.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1" && cd "$1"
[ -f coarse.gguf ] && exit 0

command -v micromamba >/dev/null || { echo "install micromamba, which fetches llama.cpp" >&2; exit 2; }
[ -d llama ] || micromamba create -q -y -p "$PWD/llama" -c conda-forge 'llama.cpp=9222=cpu*'
python3 -m venv venv && venv/bin/pip install -q huggingface_hub gguf
venv/bin/hf download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir model \
    config.json model.safetensors tokenizer.json tokenizer_config.json
venv/bin/python "$here/to_gguf.py" model f16.gguf
llama/bin/llama-quantize f16.gguf fine.gguf Q8_0 1 >quantize.log 2>&1
llama/bin/llama-quantize f16.gguf coarse.tmp Q2_K 1 >>quantize.log 2>&1
mv coarse.tmp coarse.gguf
rm -r f16.gguf model venv
