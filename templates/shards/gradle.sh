if [ "$shard" -lt "$shards" ]; then
    while IFS= read -r class; do set -- --tests "$class" --tests "$class\$*" "$@"; done < "$classes"
else
    set -- "-Ptestimate.excludes=$here/others.txt" "$@"
fi
run_and_check --init-script "$here/shard.gradle" "$@"
