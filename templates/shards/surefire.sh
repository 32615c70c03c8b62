if [ "$shard" -lt "$shards" ]; then
    run_and_check "-Dtest=$(selection < "$classes")" -Dsurefire.failIfNoSpecifiedTests=false "$@"
else
    run_and_check "-Dsurefire.excludesFile=$excludes" "$@"
fi
