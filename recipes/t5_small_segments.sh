#!/bin/sh
# Rebuilds the bundled English-German segments for t5-small. Run it again to resume.
#
#     recipes/t5_small_segments.sh NEWS MORE WORK
#
# NEWS and MORE are English text files, one sentence a line. abreast/checkpoints/t5-small/segments-en-de.md names the
# ones that were used. The result is WORK/second/segments.safetensors.
set -eu
languages="--src-lang en --tgt-lang de"

abreast train recoversat --train-file "$1" $languages --output-dir "$3/first"

head -n 36000 "$2" > "$3/more.txt"
abreast train recoversat --model "$3/first" --train-file "$3/more.txt" $languages --output-dir "$3/second" \
    --learning-rate 7e-4 --random-splits 0.1
