#!/usr/bin/env bash
# Test the package on a GPU, and time it beside its peers. The results go to the folder $1, or results/gpu.
# Each part has a time limit, and the limits add up to less than ten minutes.
set -uo pipefail
out=$(realpath -m "${1:-results/gpu}")
cd "$(dirname "$0")/.."
export XLA_PYTHON_CLIENT_PREALLOCATE=false  # Several processes share the card.
python -c 'import jax, sys; sys.exit(None if jax.default_backend() == "gpu" else "JAX finds no GPU.")' || exit
mkdir -p "$out"
status=0

part() {
  local name=$1 seconds=$2
  shift 2
  timeout --kill-after 3 "$seconds" "$@" 2>&1 | tee "$out/$name.log" && return
  echo "== $name failed, or took more than $seconds seconds."
  status=1
}

benchmark() {
  part "$1" "$2" python experiments/speed.py --out "$out/$1" --only "$1" "${@:3}"
}

part tests 130 python -m pytest -n 8 tests/methods tests/network tests/engine/test_accelerator.py tests/test_train.py
benchmark generations 110 --shapes small medium large
benchmark search_to_a_loss 80 --shapes medium
benchmark lm_steps 60 --shapes small medium
benchmark cg_to_a_loss 30 --shapes small medium
benchmark xor_sweep 40
benchmark lm_sweep 115
exit $status
