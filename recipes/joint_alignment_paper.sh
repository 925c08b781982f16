#!/bin/sh
# Translation and alignment trained together, as in Garg et al. (EMNLP 2019). Not run here at full size.
#
#     recipes/joint_alignment_paper.sh BASE PAIRS LINKS en de OUTPUT [trainer flags]
#
# PAIRS has "source ||| target" lines, and LINKS a statistical aligner's Pharaoh links for them. The supervised head,
# its weight and the full-context pass are the paper's. The schedule is a usual one.
set -eu
base=$1 pairs=$2 links=$3 source=$4 target=$5 output=$6
shift 6

abreast train align --model "$base" --train-file "$pairs" --links-file "$links" --src-lang "$source" \
    --tgt-lang "$target" --output-dir "$output" --kind joint --alignment-layer -2 --alignment-weight 0.05 \
    --full-context true --label-smoothing-factor 0.1 --num-train-epochs 10 \
    --per-device-train-batch-size 128 --gradient-accumulation-steps 8 --save-steps 2000 "$@"
