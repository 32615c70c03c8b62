now() { date +%s.%N | sed 's/\.[^0-9]*$//'; }
phase() { "$(command -v bash || echo sh)" -ec "$1"; }
# timed FILE COLUMNS SETUP EXECUTION TEARDOWN AFTER: runs a job, and records its times for testimate.
timed() {
  result=passed
  t0=$(now); phase "$3" || result=failed
  t1=$(now); [ $result = failed ] || phase "$4" || result=failed
  t2=$(now); phase "$5" || result=failed
  times=$(echo "$t0 $t1 $t2 $(now)" | LC_ALL=C awk '{ printf "%.3f,%.3f,%.3f,%.3f", $1, $2 - $1, $3 - $2, $4 - $3 }')
  mkdir -p timings
  printf '%s\n' @HEADER@,after "$run,$2,$times,$result,$6" > "timings/$run-$1-${t0%.*}.csv"
  [ $result = passed ]
}
