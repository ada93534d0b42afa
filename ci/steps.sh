# Sourced by .ci/run and ci/release: how they run their steps, and the steps that they share.

shared=$(realpath -m ../shared)
export PYTHONPATH=ci PYTHONDONTWRITEBYTECODE=1
# The checks expect no GPU but those that they set up.
export VK_DRIVER_FILES=none

if [ -d "$shared" ]; then
    export SHARED=$shared SPONZA=$shared/assets/sponza/sponza.obj
    simulated=$shared/cudasim/with-cudasim
elif [ -n "${CI:-}" ]; then
    echo "$shared is missing, and CI skips nothing" >&2
    exit 1
else
    echo "$shared is missing, so conformance, CUDA and servers are not checked" >&2
fi

step() {
    local TIMEFORMAT='-- %0R s, %0U s of processor time'
    printf '\n== [%ds] %s\n' "$SECONDS" "$*"
    time "$@"
}

# Runs the second on what the first leaves of the cores, and prints what it said afterwards. It fails if either does.
together() {
    local log job status=0
    log=$(mktemp)
    (renice 10 $BASHPID >/dev/null; $2) >"$log" 2>&1 &
    job=$!
    ($1) &
    wait $! || status=$?
    wait $job || status=$?
    cat "$log"
    rm "$log"
    return $status
}

check_conformance() {
    local checks=$shared/conformance
    step "$checks/formats" "$TANDEM_BINARY"
    step "$checks/cases" "$TANDEM_BINARY" safety light files volumes
    step "$checks/check" "$TANDEM_BINARY" --all --device cpu
    step "$checks/check" --all --device cpu -- "$TANDEM_BINARY" --portable
    step env CUDASIM_DEVICES=3 "$simulated" "$checks/check" "$TANDEM_BINARY" --all --device cuda
    step env CUDASIM_DEVICES=3 "$simulated" "$checks/check" "$TANDEM_BINARY" --all --device hybrid
}
