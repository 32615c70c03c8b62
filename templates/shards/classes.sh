classes="$here/shard-$shard.txt"
# Given no classes, a build would run them all.
[ "$shard" = "$shards" ] || [ -s "$classes" ] || exit 0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# A build that selects no test passes. So each class of this shard must be in a new report, unless it has been removed.
run_and_check() {
    touch "$scratch/start"
    (run "$@")
    find . -name 'TEST-*.xml' -newer "$scratch/start" -exec grep -aohE ' (class)?name="[^"$]+' {} + |
        sed 's/.*"//' > "$scratch/reported"
    grep -vxF -f "$scratch/reported" "$classes" > "$scratch/unreported" || return 0
    find . -name '*.java' -o -name '*.kt' -o -name '*.groovy' -o -name '*.scala' -o -name '*.class' |
        sed 's/\.[a-z]*$//' | tr / . > "$scratch/present"
    missed=$(while IFS= read -r class; do
        if grep -q "\.$class\$" "$scratch/present"; then echo "  $class"; fi
    done < "$scratch/unreported")
    [ -n "$missed" ] || return 0
    echo "$0: the build passed, but no new TEST-*.xml shows that these classes ran:" >&2
    echo "$missed" >&2
    echo "Check 'runner' and 'command' under [tests]. If the classes no longer hold tests, import and export again." >&2
    exit 1
}

