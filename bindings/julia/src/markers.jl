# Markers, which count under `raddle stat -m` or in `@perfmon_marker`.

"LIKWID.jl's functions. raddle needs no setting up, so `init`, `close` and `registerregion` do nothing."
module Marker

using ..Raddle: REGION_START, REGION_STOP, entry

startregion(name) = ccall(REGION_START[], Cint, (Ptr{UInt8},), String(name)) == 0
stopregion(name) = ccall(REGION_STOP[], Cint, (Ptr{UInt8},), String(name)) == 0
isactive() = ccall(entry(:raddle_regions_are_counted), Cint, ()) != 0
init() = nothing
close() = nothing
registerregion(name) = true

end

"Marks an expression on this thread, and returns its value."
macro marker(name, expression)
    return quote
        # A task that moved to another thread would stop a region that it had not started there.
        local name, task = $(esc(name)), current_task()
        local was_sticky = task.sticky
        task.sticky = true
        Marker.startregion(name)
        try
            $(esc(expression))
        finally
            Marker.stopregion(name)
            task.sticky = was_sticky
        end
    end
end

marker(work, name) = @marker name work()

"Marks an expression on all worker threads, and returns its value."
macro parallelmarker(name, expression)
    return quote
        local name = $(esc(name))
        on_each_thread(_ -> Marker.startregion(name))
        try
            $(esc(expression))
        finally
            on_each_thread(_ -> Marker.stopregion(name))
        end
    end
end
