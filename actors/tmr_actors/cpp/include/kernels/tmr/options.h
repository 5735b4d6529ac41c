// The enums by which a kernel describes its tiles, and picks the form of an instruction.
#pragma once

#include <stdint.h>

namespace pto {

constexpr int DYNAMIC = -1;

enum class Layout { ND, DN, NZ, MX_A_ZZ, MX_B_NN };
enum class TileType { Vec, Mat, Left, Right, Acc, Bias, Scaling, ScaleLeft, ScaleRight };
enum class BLayout { RowMajor, ColMajor };
enum class SLayout { NoneBox, RowMajor, ColMajor };
enum class PadValue { Null, Zero, Max, Min };
enum class CompactMode { Null, Normal, RowPlusOne };

enum class RoundMode {
    CAST_NONE,
    CAST_RINT,
    CAST_ROUND,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_TRUNC,
    CAST_ODD
};
enum class SaturationMode { ON, OFF };
enum class CmpMode { EQ, NE, LT, LE, GT, GE };
enum class MaskPattern { P0101, P1010, P0001, P0010, P0100, P1000, P1111 };
enum class GatherAxis { GATHER_ROW, GATHER_COL };
enum class ScatterAxis { SCATTER_ROW, SCATTER_COL };
enum class ReluPreMode { NoRelu, NormalRelu };

enum class AtomicType { AtomicNone, AtomicAdd };
enum class Coalesce { Row, Elem };
enum class ScatterAtomicOp { None, Add, Max, Min };
enum class ScatterOOB { Undefined, Clamp, Wrap, Skip };
enum class GatherOOB { Undefined, Clamp, Wrap, Zero }; // in the same order

enum Direction { DIR_C2V = 1, DIR_V2C, DIR_BOTH, DIR_C2V_GM = 5, DIR_V2C_GM, DIR_BOTH_GM };
enum TileSplitAxis { TILE_NO_SPLIT, TILE_UP_DOWN, TILE_LEFT_RIGHT };

struct MrgSortExecutedNumList {
    uint16_t mrgSortList0, mrgSortList1, mrgSortList2, mrgSortList3;
};

// The rest change nothing that the emulator works out.

enum class DivAlgorithm { DEFAULT, HIGH_PRECISION };
using ExpAlgorithm = DivAlgorithm;
using LogAlgorithm = DivAlgorithm;
using SqrtAlgorithm = DivAlgorithm;
using RsqrtAlgorithm = DivAlgorithm;
using RecipAlgorithm = DivAlgorithm;
using PowAlgorithm = DivAlgorithm;
using FmodAlgorithm = DivAlgorithm;
using FmodSAlgorithm = DivAlgorithm;
using RemAlgorithm = DivAlgorithm;
using RemSAlgorithm = DivAlgorithm;

enum class AccPhase { Unspecified, Partial, Final };
enum class STPhase { Unspecified, Partial, Final };
enum class TFillPadMode { Normal, InPlace, Expand };
enum class TInsertMode { SPLIT2, SPLIT4 };
enum class AccToVecMode { SingleModeVec0, SingleModeVec1, DualModeSplitM, DualModeSplitN };
enum class ScatterConflict { Last, Default };
enum class SetFmatrixMode { FMATRIX_A_AUTO, FMATRIX_B_AUTO, FMATRIX_A_MANUAL, FMATRIX_B_MANUAL };
enum class PrintFormat { Width8_Precision4, Width8_Precision2, Width10_Precision6 };
enum class QuantType { MXFP8, MXFP4_E2M1, INT8_SYM, INT8_ASYM };
enum class VecStoreMode { ND, NZ };
enum class MxQuantAlg { OcpMxFp8E4M3, OcpMxFp4E2M1, NvMxFp8E4M3, NvMxFp4E2M1, Hif4 };
enum class QuantScaleAlg { OCP, NV };
enum class HistByte { BYTE_0, BYTE_1, BYTE_2, BYTE_3 };

using TRandomKey = uint32_t[2];
using TRandomCounter = uint32_t[4];

} // namespace pto
