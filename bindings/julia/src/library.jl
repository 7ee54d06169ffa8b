# Finding libraddle, and making sure that it is one that this package can use.

const MAJOR, MINOR = 1, 0
const NEEDED = "the Julia package needs interface $MAJOR.$MINOR or a later $MAJOR.x"
const LIBRARY = Ref(C_NULL)
# Markers are called too often to be looked up each time.
const REGION_START, REGION_STOP = Ref(C_NULL), Ref(C_NULL)

function library_path()
    path = get(ENV, "RADDLE_LIBRARY", "")
    isempty(path) || return path
    program = Sys.which("raddle")
    isnothing(program) && error("found no libraddle, as there is no raddle on PATH; $NEEDED")
    return readchomp(ignorestatus(`$program library`))
end

entry(name) = dlsym(LIBRARY[], name)

function __init__()
    path = library_path()
    library = isempty(path) ? nothing : dlopen(path; throw_error = false)
    version = isnothing(library) ? nothing : dlsym(library, :raddle_interface_version; throw_error = false)
    isnothing(version) && error("found no libraddle at $(repr(path)); $NEEDED")
    major, minor = divrem(ccall(version, Cint, ()), 1000)
    major == MAJOR && minor >= MINOR || error("$path has interface $major.$minor, and $NEEDED")
    LIBRARY[] = library
    REGION_START[], REGION_STOP[] = entry(:raddle_region_start), entry(:raddle_region_stop)
end

"As `@ccall`, for a function of the library's, without its prefix."
macro raddle(call)
    name = QuoteNode(Symbol(:raddle_, call.args[1].args[1]))
    types = Expr(:tuple, (argument.args[2] for argument in call.args[1].args[2:end])...)
    values = (esc(argument.args[1]) for argument in call.args[1].args[2:end])
    return :(ccall(entry($name), $(call.args[2]), $types, $(values...)))
end

checked(result) = result == -1 || result === C_NULL ? error(unsafe_string(@raddle error()::Cstring)) : result
