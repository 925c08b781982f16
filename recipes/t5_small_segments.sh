#!/bin/sh
# Rebuilds the bundled English-German segments for t5-small. Run it again to resume.
#
#     recipes/t5_small_segments.sh NEWS MORE MIXED WORK
#
# NEWS, MORE and MIXED are English text files, one sentence a line. abreast/checkpoints/t5-small/segments-en-de.md names
# the ones that were used. The result is WORK/third/segments.safetensors.
set -eu
languages="--src-lang en --tgt-lang de"

abreast train recoversat --train-file "$1" $languages --output-dir "$4/first"

head -n 36000 "$2" > "$4/more.txt"
abreast train recoversat --model "$4/first" --train-file "$4/more.txt" $languages --output-dir "$4/second" \
    --learning-rate 7e-4 --random-splits 0.1

abreast train recoversat --model "$4/second" --train-file "$3" $languages --output-dir "$4/third" \
    --narrow-from 4 --random-splits 0.1 --num-train-epochs 2.7 --per-device-train-batch-size 32
