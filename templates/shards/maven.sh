# Turns a list of classes into a value for -Dtest or -Dit.test, with their nested classes. These properties replace the
# POM's includes, whereas an includes file would be added to them. An empty value would select every test.
selection() { sed 's/.*/&,&$*/' | tr . / | paste -sd , - | grep . || echo testimate/NoClass; }
excludes="$scratch/excludes"
{ echo "$default_excludes"; tr . / < "$here/others.txt" | awk '{ print $0 ".java"; print $0 "$*" }'; } > "$excludes"

