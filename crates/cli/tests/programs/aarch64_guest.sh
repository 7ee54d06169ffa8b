#!/bin/busybox sh
# The first process of the AArch64 guest.
/bin/busybox --install -s /bin
mkdir -p /proc /sys /tmp /dev
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
cd /tmp || exit

verdict="all passed"
# Takes an exit status, a pattern for the output, and raddle's arguments.
expect() {
    status=$1 pattern=$2
    shift 2
    raddle "$@" >/output 2>&1
    if [ $? = "$status" ] && grep -q "$pattern" /output; then
        echo "ok: raddle $*"
    else
        cat /output
        echo "FAILED: raddle $*"
        verdict="some failed"
    fi
}

for program in point_to_point nonblocking windows files threads; do
    expect 0 '^ok$' sim -n 2 -- $program
done
expect 0 '^8 0\.' sim -n 2 --threads 4 -- overlap 80
expect 66 deadlock sim -n 2 -- threads 'in vain'
for scene in other_type write_while_sending two_puts; do
    expect 66 'mistakes\.c:' check -n 3 --strict -- mistakes $scene wrong
    expect 0 '^ok$' check -n 3 --strict -- mistakes $scene right
done
export OMP_NUM_THREADS=3 OMP_DISPLAY_ENV=true OMP_MAX_TASK_PRIORITY=9
expect 0 "RUNTIME = 'raddle" run --pin 0 -- tasks
expect 0 'tasks\.c:' stat -- tasks
expect 0 'tasks\.c:' graph -- tasks
echo "$verdict"
poweroff -f
