// Each way of ending badly, after a race that must still be reported.
#include <assert.h>
#include <signal.h>
#include <unistd.h>

#include "pto_orchestration_api.h"

enum Case {
    WILD_POINTER,
    DIVISION,
    RECURSION,
    ALWAYS_ASSERT,
    C_ASSERT,
    EXCEPTION,
    NUMBER_THROWN,
    EXIT,
    QUICK_EXIT,
    KILLED,
    BAD_VIEW,
    NO_SUCH_OUTPUT,
    NO_SUCH_TENSOR,
    PAST_THE_END,
    THROUGH_LIBC,
    SILENT_LOOP,
    SLEEP,
    SUBMIT_LOOP,
    POLL,
    RAW_POLL,
    LOG_LOOP,
    FATAL,
    SCALAR_FIRST,
    TWICE,
    TOO_MANY_DEPS,
    INVALID_DEP,
    UNBALANCED,
    OUTSIDE,
    FORGED_OWNER,
    UNSET_TENSOR,
    BAD_INDEX,
    CAUGHT,
};

static int deeper(volatile int depth) { return deeper(depth + 1) + 1; } // recursion

static void throws() {
    std::vector<int>().at(3); // exception
}

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    const ChipTensor &x = args.tensor(0).ref();
    const ChipTensor &y = args.tensor(1).ref();
    uint32_t at[1] = {0}, nine[1] = {9};
    volatile int zero = 0;
    CoreTaskArgs task;
    task.add_output(y);
    rt_submit_aiv_task(0, task);
    PTO2TaskId last = rt_submit_aiv_task(1, task).task_id();
    TaskOutputTensors nothing;
    ChipTensor other = x;

    switch (args.scalar(0)) {
    case WILD_POINTER:
        *reinterpret_cast<volatile int *>(8) = 1; // wild_pointer
        break;
    case DIVISION:
        zero = 7 / zero; // division
        raise(SIGFPE);   // where dividing by zero does not trap
        break;
    case RECURSION:
        deeper(0);
        break;
    case ALWAYS_ASSERT:
        always_assert(x.ndims == 2); // always_assert
        break;
    case C_ASSERT:
        assert(zero); // c_assert
        break;
    case EXCEPTION:
        throws(); // caller
        break;
    case NUMBER_THROWN:
        throw 3; // number_thrown
    case EXIT:
        exit(0); // exit
    case QUICK_EXIT:
        _exit(0);
    case KILLED:
        raise(SIGKILL);
        break;
    case BAD_VIEW:
        x.view(nine, at); // bad_view
        break;
    case NO_SUCH_OUTPUT:
        nothing.get_ref(0); // no_such_output
        break;
    case NO_SUCH_TENSOR:
        args.tensor(2); // no_such_tensor
        break;
    case PAST_THE_END:
        zero = x.data_as<int32_t>()[8]; // past_the_end
        break;
    case THROUGH_LIBC:
        zero = static_cast<int>(strlen(x.data_as<char>())); // through_libc
        break;
    case SILENT_LOOP:
        // clang-format off
        while (!zero) {} // silent_loop
        // clang-format on
        break;
    case SLEEP:
        pause(); // sleep
        break;
    case SUBMIT_LOOP:
        for (;;)
            rt_submit_dummy_task(CoreTaskArgs()); // submit_loop
    case POLL:
        while (get_tensor_data<int32_t>(x, 1, at)) // poll
            ;
        break;
    case RAW_POLL:
        while (*x.data_as<volatile int32_t>()) // raw_poll
            ;
        break;
    case LOG_LOOP:
        for (;;)
            LOG_INFO("again"); // log_loop
    case FATAL:
        rt_report_fatal(PTO2_ERROR_EXPLICIT_ORCH_FATAL, "out of %s", "pages"); // fatal
        rt_submit_aiv_task(0, task);
        break;
    case SCALAR_FIRST:
        task.add_scalar(1);
        task.add_input(x);
        rt_submit_aiv_task(0, task); // scalar_first
        break;
    case TWICE:
        task.set_dependencies(&last, 1);
        task.set_dependencies(&last, 1);
        rt_submit_aiv_task(0, task); // twice
        break;
    case TOO_MANY_DEPS: {
        CoreTaskArgsWithDeps<1> narrow;
        narrow.add_dep(last, last);
        rt_submit_aiv_task(0, narrow); // too_many_deps
        break;
    }
    case INVALID_DEP:
        task.add_dep(PTO2TaskId::invalid());
        rt_submit_aiv_task(0, task); // invalid_dep
        break;
    case UNBALANCED:
        rt_scope_end(); // unbalanced
        break;
    case OUTSIDE:
        other.start_offset = 1;
        task.add_input(other);
        rt_submit_aiv_task(0, task); // outside
        break;
    case FORGED_OWNER:
        other.owner_task_id = PTO2TaskId::make(0, 17);
        get_tensor_data<int32_t>(other, 1, at); // forged_owner
        break;
    case UNSET_TENSOR:
        other = ChipTensor();
        task.add_input(other);
        rt_submit_aiv_task(0, task); // unset_tensor
        break;
    case BAD_INDEX:
        get_tensor_data<int32_t>(y, 1, nine); // bad_index
        break;
    case CAUGHT:
        try {
            PTO2_SCOPE() { always_assert(zero); }
        } catch (const AssertionError &) {
            always_assert(rt_submit_dummy_task(task).task_id().ring() == 0);
        }
    }
}
