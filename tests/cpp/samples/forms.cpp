// The forms of the tile library that no other sample uses. It has only to compile.
#include <pto/pto-inst.hpp>

using namespace pto;

using Floats = Tile<TileType::Vec, float, 16, 64>;
using Bytes = Tile<TileType::Vec, int8_t, 16, 64>;
using Staged = Tile<TileType::Mat, half, 16, 64, BLayout::ColMajor, 16, 64, SLayout::RowMajor>;
using Scales = Tile<TileType::Scaling, uint64_t, 1, 64>;
using Sum = TileAcc<float, 16, 64>;
using Rows = GlobalTensor<float, TileShape2D<float, 16, 64>, BaseShape2D<float, 16, 64>>;
using Boxes = GlobalTensor<float, TileShape2D<float, 16, 64, Layout::NZ>,
                           BaseShape2D<float, 16, 64, Layout::NZ>, Layout::NZ>;
using Pipe = TPipe<0, DIR_C2V_GM, 4096, 2>;

void with_events(Floats &a, Rows &rows, comm::Signal &cell, Pipe &pipe) {
    Event<Op::TLOAD, Op::TADD> loaded = TLOAD(a, rows);
    Event<Op::VECTOR, Op::TSTORE_VEC, false, EVENT_ID3> added;
    Event<Op::TMOV_M2L, Op::TMATMUL> moved;
    added = TADD(a, a, a, loaded);
    TSTORE(rows, a, added, moved.Record());
    TSTORE<Floats, Rows, AtomicType::AtomicAdd>(rows, a, added);
    TSYNC(loaded, added);
    TSYNC<Op::TROWSUM>();
    moved.Init();
    moved.Wait();
    comm::TPUT(rows, rows, a, a, loaded);
    comm::TGET(rows, rows, a, loaded);
    comm::TNOTIFY(cell, 1, comm::NotifyOp::Set, added);
    comm::TWAIT(cell, 1, comm::WaitCmp::GE, added);
    added = TPUSH<Pipe, Floats, TILE_UP_DOWN>(pipe, a, loaded);
    TFREE<Pipe, TILE_UP_DOWN>(pipe, added);
    TRESHAPE(a, a, added);
}

void with_options(Floats &a, Bytes &bytes, Sum &sum, Staged &staged, Scales &scales, Rows &rows,
                  Boxes &boxes) {
    TASSIGN<0x100>(a);
    TDIV<DivAlgorithm::HIGH_PRECISION>(a, a, a);
    TEXP<ExpAlgorithm::DEFAULT, Floats, Floats>(a, a);
    TREMS<RemSAlgorithm::DEFAULT>(a, a, 2, a);
    TMATMUL<AccPhase::Final>(sum, staged, staged);
    TSTORE<STPhase::Partial, Sum, Rows, AtomicType::AtomicAdd>(rows, sum);
    TSTORE<Sum, Boxes, AtomicType::AtomicNone, ReluPreMode::NormalRelu>(boxes, sum, uint64_t{1});
    TSTORE_FP(rows, sum, scales);
    TMOV_FP(staged, sum, scales);
    TMOV<Floats, Sum, AccToVecMode::DualModeSplitM, ReluPreMode::NoRelu>(a, sum);
    TMOV<0>(bytes, bytes, bytes);
    TEXTRACT_FP(staged, sum, scales, 0, 0);
    TINSERT_FP(staged, sum, scales, 0, 0);
    TINSERT<TInsertMode::SPLIT2>(staged, a, 0, 0);
    TEXTRACT(a, a, a, 0, 0, 0, 0);
    TFILLPAD<TFillPadMode::InPlace>(a, a);
    TCOLSUM(a, a, a, true);
    TGATHER<Floats, Floats, MaskPattern::P0101, GatherAxis::GATHER_COL>(a, a);
    MSCATTER<Coalesce::Row, ScatterAtomicOp::Max, ScatterOOB::Wrap, ScatterConflict::Last>(rows, a,
                                                                                           bytes);
    MGATHER<Coalesce::Row, GatherOOB::Zero>(staged, rows, rows, rows);
    TQUANT<QuantType::INT8_ASYM>(bytes, a, a, &a);
    TQUANT<QuantType::MXFP8, VecStoreMode::NZ>(bytes, a, &bytes, &a, &a, &bytes);
    TQUANT<1, MxQuantAlg::OcpMxFp8E4M3, true>(bytes, a, &bytes, &a, &a);
    THISTOGRAM<HistByte::BYTE_1>(a, a, bytes);
    TRandomKey key = {};
    TRandomCounter counter = {};
    TRANDOM<7>(a, key, counter);
    TPRINT<PrintFormat::Width8_Precision2>(a, rows);
    TPRINT(rows);
    TPREFETCH(a, rows);
    TSUBVIEW(a, a, 1, 8);
    TGET_SCALE_ADDR(a, a);
    SET_QUANT_SCALAR<int8_t>(1.0f);
    SET_QUANT_VECTOR(scales);
    ConvTile<TileType::Mat, half, 1024, Layout::ND, ConvTileShape<1, 1, 4, 8, 16>> image;
    SETFMATRIX<decltype(image), SetFmatrixMode::FMATRIX_A_MANUAL>(image);
    SET_IMG2COL_RPT(image);
    SET_IMG2COL_PADDING(image);
    TIMG2COL(staged, image, 0, 0);
}

void with_others(Floats &a, Sum &sum, Rows &rows, comm::Signal &cell, Pipe &pipe) {
    TALLOC<Pipe, Rows, TILE_NO_SPLIT>(pipe, rows);
    TPUSH<Pipe, Rows, TILE_NO_SPLIT>(pipe, rows);
    TPOP<Pipe, Rows, TILE_NO_SPLIT>(pipe, rows);
    TFREE<Pipe, Rows, TILE_NO_SPLIT>(pipe, rows);
    TPUSH<Pipe, Floats, TILE_UP_DOWN>(pipe, a, 1);
    TPUSH(a, pipe);
    TPOP(a, pipe);
    TPUSH<Pipe, Sum, FixpipeParams<>>(pipe, sum);
    TPUSH<GridDirection::EAST, 2>(pipe, a);
    TPOP<GridDirection::WEST>(pipe, a);
    SYNCALL<SyncAllMode::Soft, SyncCoreType::Mix>(cell, 4);
    PrefetchAsyncContext context(rows.data());
    TPREFETCH_ASYNC(rows, context).Test(context.GetSession());
    comm::ParallelGroup<Rows> group(&rows, 1, 0);
    comm::TBROADCAST(group, rows, a);
    comm::TREDUCE(group, rows, a, a, comm::ReduceOp::Sum);
    comm::TPUT_ASYNC<comm::DmaEngine::SDMA>(rows, rows, context.session).Wait(context.session);
}

extern "C" void kernel_entry(int64_t *) {}
