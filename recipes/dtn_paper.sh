#!/bin/sh
# Domain transformation networks with every part of Wang, Wang, Shi, Li and Tu (AAAI 2020). Not run here at full size.
#
#     recipes/dtn_paper.sh BASE CORPUS en de OUTPUT [trainer flags]
#
# BASE should have been trained on all the domains together, or on general text. The weights of the losses and the
# sampling are the paper's. The schedule is a usual one; the authors' phases last an epoch, so set --phase-steps to that.
set -eu
base=$1 corpus=$2 source=$3 target=$4 output=$5
shift 5

abreast train dtn --model "$base" --train-file "$corpus" --src-lang "$source" --tgt-lang "$target" \
    --output-dir "$output" --train-base true --train-teachers --distillation word --distillation-weight 0.1 \
    --adversary-weight 0.1 --specific-weight 1 --phase-steps 1000 --sampling-power 0.7 \
    --label-smoothing-factor 0.1 --dropout true --muon false --num-train-epochs 10 \
    --per-device-train-batch-size 128 --gradient-accumulation-steps 8 --save-steps 2000 "$@"
