#include "turns.h"

#include <algorithm>
#include <link.h>
#include <sys/mman.h>

#include "failures.h"

namespace tmr {
namespace {

constexpr size_t STACK_BYTES = 8 << 20, GUARD_BYTES = 1 << 20;
constexpr size_t FRAME_BYTES = 512; // more than `leave` needs

int take_statics(dl_phdr_info *loaded, size_t, void *wanted) {
    Library &library = *static_cast<Library *>(wanted);
    if (library.path != loaded->dlpi_name)
        return 0;
    uint64_t start = 0, end = 0;
    for (int number = 0; number < loaded->dlpi_phnum; ++number) {
        const auto &part = loaded->dlpi_phdr[number];
        if (part.p_type == PT_LOAD && part.p_flags & PF_W) {
            start = std::max<uint64_t>(start, part.p_vaddr);
            end = part.p_vaddr + part.p_memsz;
        } else if (part.p_type == PT_GNU_RELRO) { // read-only once it is loaded
            start = std::max<uint64_t>(start, part.p_vaddr + part.p_memsz);
        }
    }
    library.statics = reinterpret_cast<char *>(loaded->dlpi_addr + start);
    library.statics_size = end > start ? end - start : 0;
    return 1;
}

} // namespace

void Library::find_statics() { dl_iterate_phdr(take_statics, this); }

void Turns::prepare(void (*body)(), const Library &library) {
    if (!stack_) {
        const int unbacked = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        stack_ = mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, unbacked, -1, 0);
        if (stack_ == MAP_FAILED || mprotect(stack_, GUARD_BYTES, PROT_NONE) != 0)
            end_with(Ending::CRASH, "this machine cannot reserve a stack for it");
    }
    library_ = &library;
    statics_.clear();
    getcontext(&own_);
    own_.uc_stack = {stack_, 0, STACK_BYTES};
    own_.uc_link = nullptr;
    makecontext(&own_, body, 0);
}

void Turns::enter() {
    user_library = library_->path.c_str();
    gates = &library_->gates;
    gates->shut();
    statics_.copy(library_->statics, statics_.size());
    swapcontext(&outside_, &own_);
}

void Turns::leave(bool for_good) {
    if (!for_good)
        statics_.assign(library_->statics, library_->statics_size);
    left_at_ = static_cast<const char *>(__builtin_frame_address(0)) - FRAME_BYTES;
    swapcontext(&own_, &outside_);
}

void Turns::go_back(const Mark &mark) {
    own_ = mark.context;
    char *const top = static_cast<char *>(stack_) + STACK_BYTES;
    mark.stack.copy(top - mark.stack.size(), mark.stack.size());
}

std::string_view Turns::stack_above(const void *frame) const {
    const char *from = static_cast<const char *>(frame);
    return {from, static_cast<size_t>(static_cast<char *>(stack_) + STACK_BYTES - from)};
}

} // namespace tmr
