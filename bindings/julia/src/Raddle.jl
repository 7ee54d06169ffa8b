"Named regions, counter sessions, the machine and pinning, through raddle's library."
module Raddle

using Libdl

export Marker, marker, @marker, @parallelmarker
export perfmon, @perfmon, perfmon_marker, @perfmon_marker

include("library.jl")
include("machine.jl")
include("markers.jl")
include("sessions.jl")

end
