#!/usr/bin/env bash
# Runs weir-population, given as $1, as a user would.
set -u
program=$(realpath "$1")
stored=$(realpath "$(dirname "$0")/../fixtures/population_4bc9838")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit 1
failures=0

fail() {
  echo "FAILED: $*"
  cat out err
  failures=$((failures + 1))
}

# prints PATTERN ARGUMENTS...: it succeeds, with the pattern on stdout and nothing on stderr.
prints() {
  local pattern=$1
  shift
  if ! "$program" "$@" >out 2>err || [[ -s err ]] || ! grep -qE -- "$pattern" out; then
    fail "expected '$pattern' from: $*"
  fi
}

# refuses STATUS PATTERN ARGUMENTS...: it exits so, with one line on stderr and nothing on stdout.
refuses() {
  local status=$1 pattern=$2
  shift 2
  "$program" "$@" >out 2>err
  if [[ $? != "$status" || -s out || $(wc -l <err) != 1 ]] || ! grep -qE -- "$pattern" err; then
    fail "expected status $status and '$pattern' from: $*"
  fi
}

events=(--events data/events.npz)
injections=(--injections data/injections.npz)
files=("${events[@]}" "${injections[@]}")
at=--at=3.4,1.1,5.08,4.8,86.9,0.039,33.7,3.6,2.9
number='-?[0-9][0-9.e+-]*'

prints 'evaluate' --help
prints 'Wrote 100 events' simulate --out data --detections 100 --samples 200 --generated 100000
prints "^log_likelihood +$number" evaluate "${files[@]}" $at
for key in log_likelihood variance xi seconds first_call_seconds; do
  prints "\"$key\":$number" evaluate "${files[@]}" $at --repeat 1 --json
done
prints "\"gradient\":\[($number,){8}$number\]" evaluate "${files[@]}" $at --q-norm grid --json
prints 'slightly different model' evaluate "${files[@]}" $at --edge 1
prints 'Peak' evaluate "${files[@]}" $at --plan --threads 1 --memory-budget 64MiB
prints '"plan":\{' evaluate "${files[@]}" $at --plan --json
prints 'outside the prior' evaluate "${files[@]}" --at -5,1,5,5,80,0.1,35,4,3
prints '"log_likelihood":null.*no weight' evaluate "${files[@]}" --at=3,1,20,5,80,0.1,35,4,3 --json
prints "\"log_likelihood\":$number" evaluate "${files[@]}" --at=1,1,5,5,80,0.1,35,4,3 --json
prints "^kappa +$number +$number +2.9$" fit "${files[@]}"
prints '^mmax +[0-9.]+ +- +86.9$' fit "${files[@]}" --edge 0
prints '"status":"converged"' fit "${files[@]}" --json

echo '{"mmax": 80, "kappa": [0, 6]}' >bounds.json
prints '^mmax +80 +- +86.9$' fit "${files[@]}" --bounds bounds.json
refuses 1 'mmax = 90, but is fixed at 80' fit "${files[@]}" --bounds bounds.json --start 2,1,3,5,90,0.1,35,5,1
refuses 1 'absent.json: cannot be opened' fit "${files[@]}" --bounds absent.json

mkdir pe
printf '# m1 q z\n30 0.8 0.2\n35 0.9 0.3\n' >pe/a.txt
printf 'z,mass_1_source,mass_2_source\r\n0.1,12,9\r\n' >pe/b.csv
printf 'm1 q z prior far\n20 0.9 0.1 0.5 0.1\n30 0.8 0.3 0.2 7\n' >found.txt
tables=(--injections found.txt --total-generated 100 --far-threshold 1 --event-prior comoving)
prints '^2 events of 1 to 2 samples, 1 found' evaluate --events pe "${tables[@]}" $at
prints "\"rate\":$number" evaluate --events pe/* "${tables[@]}" $at --analysis-time 2 --json \
  --mass-frame detector --injection-spins excluded
prints 'the first in pe/b.csv' evaluate --events pe "${tables[@]}" --at=3,1,15,1,80,0.1,35,4,3
refuses 1 'a.txt: .*--event-prior' evaluate --events pe "${injections[@]}" $at

printf 'm1 m2 z p_draw w\n20 18 0.1 0.5 1\n30 24 0.3 0.2 1\n' >masses.txt
masses=(evaluate "${events[@]}" --injections masses.txt --total-generated 100 "$at")
refuses 1 'with --injection-prior-in m1,m2,z' "${masses[@]}"
refuses 1 "'w' may weight" "${masses[@]}" --injection-prior-in m1,m2,z
prints '2 found' "${masses[@]}" --injection-prior-in m1,m2,z --ignore-injection-column w
prints 'Left out by --ignore-event-column: a_1' evaluate "${files[@]}" $at \
  --event-prior-in m1_det,q,dL --ignore-event-column a_1

head -c 5000 data/events.npz >truncated.npz
: >empty.npz
echo 'mass_1,mass_ratio,redshift,prior' >table.npz
LC_ALL=C sed 's/redshift\.npy/distance.npy/g' data/events.npz >renamed.npz
for name in missing.npz truncated.npz empty.npz table.npz data; do
  refuses 1 "$name" evaluate --events $name "${injections[@]}" $at
  refuses 1 "$name" fit "${events[@]}" --injections $name
done
refuses 1 "no column 'redshift'" evaluate --events renamed.npz "${injections[@]}" $at
refuses 1 'swapped' evaluate --events data/injections.npz --injections data/events.npz $at
refuses 1 'not finite at the start' fit "${files[@]}" --start 1,1,10,10,30,0,20,1,0
refuses 1 'cannot make the folder' simulate --out empty.npz/data --detections 1 --generated 100

# A run that is killed and resumed has the draws of one that is not.
"$program" simulate --out few --detections 8 --samples 40 --generated 1500 >/dev/null
echo '{"mmin": 4, "delta_m": 4.8, "mmax": 87, "mu": 34, "sigma": 4, "lam": 0.04}' >fixed.json
sample=(sample --events few/events.npz --injections few/injections.npz --bounds fixed.json
  --warmup 50 --max-depth 3)
"$program" "${sample[@]}" --draws 150 --out whole >out 2>err || fail 'expected sample to finish'
grep -q '^rate_z02 ' out || fail 'expected a rate in the summary'
grep -q '<svg' whole/report.html || fail 'expected a report'
"$program" "${sample[@]}" --draws 600 --out parts >out 2>err &
until [[ -f parts/state/draws_0.npz || -z $(jobs -r) ]]; do sleep 0.01; done
kill -KILL $!
wait $! 2>/dev/null
"$program" "${sample[@]}" --draws 600 --out parts --resume >out 2>err || fail 'expected a resumed run'
cmp <(grep -v '^#' whole/chain_2.csv) <(grep -v '^#' parts/chain_2.csv | head -151) ||
  fail 'expected the same draws after resuming'
refuses 1 'already holds a run' "${sample[@]}" --out whole
refuses 1 'with --edge 1, and it is now --edge 9' "${sample[@]}" --out whole --resume --edge 9
refuses 1 'with no --maximum-variance' "${sample[@]}" --out whole --resume --maximum-variance 50
refuses 1 'other data' "${sample[@]}" --out whole --resume --event-prior comoving
refuses 1 'analysis time was .* and it is now 7 years' "${sample[@]}" --out whole --resume \
  --analysis-time 7

# Another model is listed, simulated, sampled, and compared with the first by its evidence.
echo '{"mass": "power_law", "spin": "chi_eff", "priors": {"mmin": 4, "delta_m": 4.8, "mmax": 87}}' >model.json
prints '^sigma_chi_eff +0.3 +0.12 +uniform from 0.05 to 1$' model --model model.json
prints 'Wrote 40 events' simulate --out spun --model model.json --detections 40 --generated 40000
prints "^mu_chi_eff +$number +$number +0.06$" fit --events spun/events.npz \
  --injections spun/injections.npz --model model.json
refuses 2 'needs the 8 numbers alpha,.*,sigma_chi_eff, but has 9' evaluate "${files[@]}" $at --model model.json
prints 'cut off where its variance passes 1' evaluate "${files[@]}" $at --maximum-variance 1
other=(sample --injections few/injections.npz --model model.json --warmup 50 --max-depth 3 --draws 150)
"$program" "${other[@]}" --events few/events.npz --out other --compare whole >out 2>err ||
  fail 'expected a run with another model'
grep -qE "^Log Bayes factor [+-][0-9.]+ \+- [0-9.]+ .* of whole" out || fail 'expected a Bayes factor'
grep -q 'Effective spin' other/report.html || fail "expected the model's own curves"
grep -q 'power_law_peak, power_law, uniform' other/report.html || fail 'expected the other model'
refuses 1 'whole: holds a run on other data' "${other[@]}" "${events[@]}" --out third --compare whole
refuses 1 'few: has no evidence.json' "${other[@]}" "${events[@]}" --out third --compare few

# Commit 4bc9838 wrote this catalogue and ten draws of each chain, and printed these values.
cp -r "$stored" old
old=(--events old/events.npz --injections old/injections.npz)
for line in 'log_likelihood +-5\.54923125' 'variance +0\.61978827' 'xi +0\.014401293' \
  'rate +16\.9474365' 'alpha +3.4 +0\.46854016' 'mmin +5.08 +-1\.0449775' 'kappa +2.9 +0\.16726826'; do
  prints "^$line" evaluate "${old[@]}" $at --repeat 1
done
"$program" sample "${old[@]}" --bounds old/bounds.json --warmup 50 --max-depth 3 --draws 25 \
  --out old/run --resume >out 2>err || fail 'expected the stored run to resume'
for chain in chain_1.csv chain_2.csv; do
  cmp <(grep -v '^#' "$stored/run/$chain") <(grep -v '^#' old/run/$chain | head -11) ||
    fail "expected the stored draws at the start of $chain"
  [[ $(grep -vc '^#' old/run/$chain) == 26 ]] || fail "expected 25 draws in $chain"
done

refuses 2 'evaluate, fit, sample or simulate'
refuses 2 'frobnicate' frobnicate
refuses 2 '--colour' evaluate "${files[@]}" $at --colour
refuses 2 '--at is required' evaluate "${files[@]}"
refuses 2 'needs the 9 numbers.*has 3' evaluate "${files[@]}" --at=1,2,3
for bad in nan inf 1e999 3x ''; do
  refuses 2 'not a finite number' evaluate "${files[@]}" "--at=3,1,5,5,80,0.1,35,$bad,3"
done
for flag in --edge=-1 --edge=nan --repeat=0 --threads=0 --q-norm=exact --memory-budget=lots \
  --event-prior=flat --far-threshold=0 --analysis-time=nan; do
  refuses 2 "${flag%=*}" evaluate "${files[@]}" $at $flag
done
refuses 2 'lam = 2 is outside the prior' simulate --out none --truth 3,1,5,5,80,2,35,4,3
refuses 2 '--seed' simulate --out none --seed -1

if "$program" evaluate "${files[@]}" $at --memory-budget 10KiB >out 2>err || [[ ! -s err ]]; then
  fail 'expected a budget smaller than the data to be refused'
fi
exit $((failures > 0))
