import ctypes
import os
import threading
import unittest

import raddle

word = ctypes.c_int()
WRITES = f"mem:{ctypes.addressof(word):#x}/4:w"


def write(times):
    for _ in range(times):
        ctypes.cast(ctypes.addressof(word), ctypes.POINTER(ctypes.c_byte))[0] = 1


class Tests(unittest.TestCase):
    def test_a_session_adds_up_its_blocks(self):
        session = raddle.Session(WRITES)
        for times in (3, 4):
            with session:
                write(times)
            write(100)
        session.close()
        self.assertEqual(session.result[WRITES], 7)
        self.assertEqual(session.result.threads[threading.get_native_id()].events, {WRITES: 7})
        self.assertRaisesRegex(raddle.Error, "closed", session.start)

    def test_regions_nest_and_belong_to_threads(self):
        marked = raddle.region("inner")(write)
        with raddle.Session(WRITES, regions=True) as session, raddle.region("outer"):
            self.assertTrue(raddle.regions_are_counted())
            marked(2)
            write(10)
            thread = threading.Thread(target=marked, args=[5])
            thread.start()
            thread.join()
        self.assertFalse(raddle.regions_are_counted())
        inner, outer = session.regions["inner"], session.regions["outer"]
        self.assertEqual((outer[WRITES], inner[WRITES], inner.total.calls), (12, 7, 2))
        self.assertEqual(inner.threads[thread.native_id][WRITES], 5)

    def test_mistakes_name_their_cause(self):
        self.assertRaisesRegex(raddle.Error, "did you mean `MEM`", raddle.Session, "MEMM")
        self.assertRaisesRegex(raddle.Error, "99999", raddle.pin_thread, 99999)
        self.assertRaisesRegex(raddle.Error, "not a kind", raddle.objects, "shelf")

    def test_the_machine_and_pinning(self):
        allowed = os.sched_getaffinity(0)
        self.assertLessEqual(allowed, {cpu for core in raddle.objects("core") for cpu in core.cpus})
        self.assertGreater(raddle.objects("socket")[0].bytes, 1 << 20)
        for cpu in raddle.places("threads"):
            raddle.pin_thread(cpu)
            self.assertEqual((raddle.current_cpu(), os.sched_getaffinity(0)), (cpu, {cpu}))
        os.sched_setaffinity(0, allowed)
