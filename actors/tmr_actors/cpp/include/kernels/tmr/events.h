// Events: flags between two pipes, which are named by the instructions that run on them.
#pragma once

#include "tmr/builtins.h"

namespace pto {

// Each member's value is its pipe.
struct Op {
    enum Pipe {
        SCALAR = PIPE_S,
        TRESHAPE = PIPE_S,
        SETFMATRIX = PIPE_S,
        SET_IMG2COL_RPT = PIPE_S,
        SET_IMG2COL_PADDING = PIPE_S,
        TEXPANDS_MAT = PIPE_MTE2,
        TFILLPAD_MAT = PIPE_MTE2,
        MGATHER_MAT = PIPE_MTE2,
        TSTORE_VEC = PIPE_MTE3,
        TSTORE_MAT = PIPE_MTE3,
        TMOV_M2B = PIPE_MTE1,
        TMOV_M2L = PIPE_MTE1,
        TMOV_M2R = PIPE_MTE1,
        TEXTRACT_M2LR = PIPE_MTE1,
        TSTORE_ACC = PIPE_FIX,
        TMOV_V2M = PIPE_FIX,
        TMOV_M2S = PIPE_FIX,
        TMOV_A2V = PIPE_FIX,
        TMOV_A2M = PIPE_FIX,
        TEXTRACT_V2M = PIPE_FIX,
        TEXTRACT_A2M = PIPE_FIX,
        TINSERT_A2M = PIPE_FIX,
        VECTOR = PIPE_V,
        TMOV_V2V = PIPE_V,
        TFILLPAD_VEC = PIPE_V,
        MGATHER_VEC = PIPE_V,
#define TMR_INSTRUCTION(name, pipe, ...)                                                           \
    name = tmr::ON_##pipe >= tmr::ON_ALL ? PIPE_V : +tmr::ON_##pipe,
#include "tmr/table.h"
#undef TMR_INSTRUCTION
    };
};

// What an instruction returns.
struct RecordEvent {
    tmr::Site site = {0, nullptr};
};

struct AnyEvent {
    int from, to, id;
    tmr::Site made_at;

    // Within one pipe it is only a barrier.
    void use(bool waits, tmr::Site site) const {
        if (from != to)
            tmr::use_flag(waits, from, to, id, site.line ? site : made_at);
    }
};

template <Op::Pipe FROM, Op::Pipe TO, bool IS_AUTOMATIC = true, int ID = 0>
struct Event : AnyEvent {
    Event(tmr::Site site = {})
        : AnyEvent{FROM, TO, IS_AUTOMATIC ? tmr::next_event_id(FROM, TO) : ID, site} {}
    Event(RecordEvent done, tmr::Site site = {}) : Event(site) { Record(done.site); }
    Event &operator=(RecordEvent done) { return Record(done.site); }

    Event &Record(tmr::Site site = {}) { return use(false, site), *this; }
    Event &Init(tmr::Site site = {}) { return Record(site); }
    Event &Wait(tmr::Site site = {}) { return use(true, site), *this; }
};

template <typename... Events>
void TSYNC(Events &...events) {
    (events.use(true, events.made_at), ...);
}

template <Op::Pipe PIPE>
void TSYNC() {}

} // namespace pto
