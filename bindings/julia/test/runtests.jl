using Raddle, Test

const WORD = Ptr{Cint}(Libc.malloc(4))
const WRITES = "mem:$(UInt(WORD))/4:w"
@noinline store() = unsafe_store!(WORD, 1)
write_word(times) = foreach(_ -> store(), 1:times)

@testset "@perfmon" begin
    metrics, events = @perfmon WRITES write_word(7)
    @test first(events[WRITES])[WRITES] == 7
    @test isempty(first(metrics[WRITES]))
    @test first(first(perfmon(() -> sum(rand(10^6)), "OVERVIEW"; print = false))["OVERVIEW"])["CPU time [s]"] > 0
    @test_throws "did you mean `MEM`" @perfmon "MEMM" nothing
end

@testset "markers" begin
    @test !Marker.isactive()
    @test (@marker "idle" 6 * 7) == 42
    regions = @perfmon_marker WRITES begin
        @marker "outer" foreach(_ -> marker(() -> write_word(2), "inner"), 1:3)
        @test_throws ErrorException @marker "failing" (write_word(1); error("on purpose"))
        @parallelmarker "all" Threads.@threads :static for n in 1:Threads.nthreads()
            write_word(n)
        end
    end
    counts = Dict(name => (table[WRITES], table.calls) for (name, table) in regions[WRITES])
    @test (counts["outer"], counts["inner"], counts["failing"]) == ((6, 1), (6, 3), (1, 1))
    @test sort([thread[WRITES] for thread in values(regions[WRITES]["all"].threads)]) == 1:Threads.nthreads()
end

@testset "the machine and pinning" begin
    cpus = Raddle.places("threads")
    @test cpus ⊆ reduce(vcat, core.cpus for core in Raddle.objects("core"))
    @test first(Raddle.objects(:socket)).bytes > 2^20
    wanted = [reverse(cpus)[mod1(n, end)] for n in 1:Threads.nthreads()]
    @test Raddle.pinthreads(wanted)
    @test Raddle.get_processor_ids() == wanted
    @test_throws "99999" Raddle.pinthread(99999)
end
