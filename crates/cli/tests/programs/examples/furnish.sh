# Makes the files that the manual's examples name, in the current folder. $1 is the folder of the test programs.
cp "$1"/examples/{CMakeLists.txt,app.f90,cluster.toml,hosts,without-pmu} "$1/app.c" .
cp -r "$CHECKOUT/examples" .
{ printf '\n%.0s' {1..94}; cat "$1/examples/solver.c"; } > solver.c
mpicc.mpich -g -DRANKS app.c -o mpi-app
mpicc.mpich -g -DRANKS -fopenmp app.c -o app
cc -g -O1 -fopenmp "$1/profile/threads.c" -o threads
echo 'void *ompt_start_tool() { return 0; }' | cc -shared -fPIC -x c - -o tool.so

mkdir tables
echo '[{"EventName": "retired", "EventCode": "0xc0"}]' > tables/core.json
raddle install --prefix prefix
raddle topo capture node.json
raddle topo capture zen5.json --input "$MACHINES/roots/made-epyc-9555.tar.bz2"
cp "$MACHINES/xml/power8gpudistances.xml" gpus.xml
raddle stat --json run.json -o parts/ ./app
cp run.json after.json
