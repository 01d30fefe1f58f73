# shellcheck shell=bash disable=SC2034
# What the scripts that write results/ share.

# A bundle of programs brings these with it, to a machine that can install nothing.
programs=${programs:-build}
[[ -x $programs/time ]] || scripts/install-packages jq time
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# A failed expectation is a figure to report, not a reason to stop.
run() {
  env time -q -o "$scratch/cost" -f '%e %M' "$programs/faultline" run "$@" --json 2>"$scratch/errors" || (($? == 1))
}

hardware="$(sed -n 's/^model name\s*: //p' /proc/cpuinfo | head -n 1), $(nproc) cores"

# shellcheck disable=SC2016  # these are jq's variables
definitions='
  def fixed($digits): . * pow(10; $digits) | round / pow(10; $digits) | if . == 0 then 0 else . end;
  def said($name): .detectors[$name] | [.diagnoses, .verdicts] | transpose
    | map("\(.[0].class) on \(.[0].ranks | map(tostring) | join(", ") | sub("^$"; "no rank")), \(.[1].verdict)") | join("; ");
  def latency($name): .detectors[$name].verdicts | map(.latency_s | numbers | fixed(1) | tostring) | join("; ");
  def row: "| " + (map(tostring) | join(" | ")) + " |";'

# A table's rows: how often each of the six classes got the exact rank and class, in $2 runs on backend $1, of which
# $3 run at once.
six_classes() {
  local file seed
  for file in scenarios/real/[hs][123]-*.yaml; do
    for seed in $(seq "$2"); do
      run "$file" --backend "$1" --seed "$seed" >"$scratch/trial.$seed" &
      ((seed % $3 != 0 && seed != $2)) || wait_for_trials
    done
    jq -rs "$definitions"'map(.detectors.faultline.verdicts[].latency_s | numbers) as $latencies
      | [.[0].scenario, "\(map(select(.passed)) | length) of \(length)", ($latencies | min // 0 | fixed(1)),
         ($latencies | max // 0 | fixed(1))] | row' "$scratch"/trial.*
  done
}

wait_for_trials() {
  local job
  for job in $(jobs -p); do wait "$job"; done
}
