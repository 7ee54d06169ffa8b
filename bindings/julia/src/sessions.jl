# Counting from within a program.

const TOTAL = -1
const Values = Dict{String, Union{Float64, Missing}}

"""
What was counted. `total` and each of `threads`, by its native id, have the values of the `events` and
`metrics`, with `missing` for what could not be counted. `remarks` says which are unavailable, estimates,
scaled, partial or shared.
"""
struct Table
    title::String
    events::Vector{String}
    metrics::Vector{String}
    seconds::Float64
    calls::Union{Int, Missing}
    total::Values
    threads::Dict{Int, Values}
    remarks::Dict{String, String}
end

Base.getindex(table::Table, name) = table.total[name]

function Table(title, session, table)
    rows = 0:((@raddle session_rows(session::Ptr{Cvoid}, table::Cint)::Cint) - 1)
    texts(name) = [unsafe_string(ccall(entry(name), Cstring, (Ptr{Cvoid}, Cint, Cint), session, table, row)) for row in rows]
    names = texts(:raddle_session_row_name)
    is_metric = [1 == @raddle session_row_is_metric(session::Ptr{Cvoid}, table::Cint, row::Cint)::Cint for row in rows]
    value(row, thread) = @raddle session_value(session::Ptr{Cvoid}, table::Cint, row::Cint, thread::Cint)::Cdouble
    column(thread) = Values(zip(names, replace(value.(rows, thread), NaN => missing)))
    id(thread) = @raddle session_thread_id(session::Ptr{Cvoid}, table::Cint, thread::Cint)::Cint
    threads = 0:((@raddle session_threads(session::Ptr{Cvoid}, table::Cint)::Cint) - 1)
    seconds = @raddle session_seconds(session::Ptr{Cvoid}, table::Cint, TOTAL::Cint)::Cdouble
    calls = @raddle session_calls(session::Ptr{Cvoid}, table::Cint, TOTAL::Cint)::Int64
    remarks = filter(remark -> !isempty(remark.second), Dict(zip(names, texts(:raddle_session_row_remarks))))
    by_thread = Dict(id(thread) => column(thread) for thread in threads)
    return Table(title, names[.!is_metric], names[is_metric], seconds, calls < 0 ? missing : calls, column(TOTAL), by_thread, remarks)
end

function Base.show(io::IO, ::MIME"text/plain", table::Table)
    shown(value) = ismissing(value) ? "-" : isinteger(value) ? string(Int128(value)) : string(round(value; sigdigits = 4))
    names = [table.events; table.metrics]
    println(io, table.title, ": ", shown(table.seconds), " s", ismissing(table.calls) ? "" : ", $(table.calls) calls")
    for name in names
        line = string("  ", rpad(name, maximum(length, names)), lpad(shown(table[name]), 16), "  ", get(table.remarks, name, ""))
        println(io, rstrip(line))
    end
end

"Each table's name, with the table."
function count_in_session(work, opener, group, print)
    session = checked(ccall(entry(opener), Ptr{Cvoid}, (Cstring,), group))
    try
        checked(@raddle session_start(session::Ptr{Cvoid})::Cint)
        work()
        checked(@raddle session_stop(session::Ptr{Cvoid})::Cint)
        return map(0:((@raddle session_tables(session::Ptr{Cvoid})::Cint) - 1)) do index
            name = unsafe_string(@raddle session_table_name(session::Ptr{Cvoid}, index::Cint)::Cstring)
            table = Table(isempty(name) ? "Group $group" : "Region $name, group $group", session, index)
            print && show(stdout, MIME"text/plain"(), table)
            name => table
        end
    finally
        @raddle session_close(session::Ptr{Cvoid})::Cvoid
    end
end

group_list(groups) = groups isa AbstractString ? [groups] : groups

"""
Runs `work` once for each group, and counts all threads. It returns the metrics and the events: for each group,
a list with the total first, and then each thread's.
"""
function perfmon(work, groups; print = true)
    tables = [group => only(count_in_session(work, :raddle_session_open, group, print)).second for group in group_list(groups)]
    columns(table) = [table.total, (table.threads[id] for id in sort!(collect(keys(table.threads))))...]
    part(names) = Dict(group => [filter(row -> row.first in names(table), column) for column in columns(table)] for (group, table) in tables)
    return part(table -> table.metrics), part(table -> table.events)
end

"Runs `work` once for each group, and counts its regions. For each group, it returns a `Table` for each region."
perfmon_marker(work, groups; print = true) =
    Dict(group => Dict(count_in_session(work, :raddle_session_open_regions, group, print)) for group in group_list(groups))

macro perfmon(groups, expression)
    return :(perfmon(() -> $(esc(expression)), $(esc(groups))))
end

macro perfmon_marker(groups, expression)
    return :(perfmon_marker(() -> $(esc(expression)), $(esc(groups))))
end
