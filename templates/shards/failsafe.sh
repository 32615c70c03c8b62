# The build runs Surefire before Failsafe, so both are told what to run. Otherwise each shard would repeat the unit tests.
if [ "$shard" -lt "$shards" ]; then
    # Failsafe 2 and Failsafe 3 have different names for the last property.
    run_and_check "-Dtest=$(grep -xF -f "$here/surefire.txt" "$classes" | selection)" \
        "-Dit.test=$(grep -vxF -f "$here/surefire.txt" "$classes" | selection)" \
        -Dsurefire.failIfNoSpecifiedTests=false \
        -Dit.failIfNoSpecifiedTests=false -Dfailsafe.failIfNoSpecifiedTests=false "$@"
else
    run_and_check "-Dsurefire.excludesFile=$excludes" "-Dfailsafe.excludesFile=$excludes" "$@"
fi
