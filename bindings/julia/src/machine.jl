# The machine, and pinning.

function cpu_list(fill)
    cpus = Vector{Cint}(undef, checked(fill(C_NULL, 0)))
    fill(cpus, length(cpus))
    return Int.(cpus)
end

processor_name() = unsafe_string(@raddle processor_name()::Cstring)

"""
Those of a kind: socket, numa, die, L3, L2, L1, core or cpu. Each has its `cpus` and its `bytes`: the size of
a cache, or the memory that is local to any other object.
"""
function objects(kind)
    name = string(kind)
    return map(0:(checked(@raddle object_count(name::Cstring)::Cint) - 1)) do index
        cpus = cpu_list((cpus, room) -> @raddle object_cpus(name::Cstring, index::Cint, cpus::Ptr{Cint}, room::Cint)::Cint)
        bytes = @raddle object_bytes(name::Cstring, index::Cint)::Int64
        (; cpus, bytes = bytes < 0 ? missing : bytes)
    end
end

"As `raddle places` prints them."
places(expression) = cpu_list((cpus, room) -> @raddle places(expression::Cstring, cpus::Ptr{Cint}, room::Cint)::Cint)

get_processor_id() = Int(@raddle current_cpu()::Cint)

"Confines the calling thread to a CPU, or to those of an expression."
pinthread(place) = checked(@raddle pin_thread(string(place)::Cstring)::Cint) == 0

"The results of `work(n)` on each of Julia's worker threads."
function on_each_thread(work)
    results = Vector{Any}(undef, Threads.nthreads())
    Threads.@threads :static for n in eachindex(results)
        results[n] = work(n)
    end
    return identity.(results)
end

get_processor_ids() = on_each_thread(_ -> get_processor_id())

"Gives thread `n` the `n`th of some CPUs, or of an expression's."
function pinthreads(cpus)
    length(cpus) >= Threads.nthreads() || error("$(length(cpus)) CPUs are too few for $(Threads.nthreads()) threads")
    return all(on_each_thread(n -> pinthread(cpus[n])))
end

pinthreads(expression::AbstractString) = pinthreads(places(expression))
