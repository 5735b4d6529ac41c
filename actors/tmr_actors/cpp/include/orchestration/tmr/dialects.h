// Other names that the API has had, or is proposed to have.
#pragma once

#include "scopes.h"
#include "submits.h"

using TaskId = PTO2TaskId;
using ScopeMode = PTO2ScopeMode;
#define SIMPLER_SCOPE PTO2_SCOPE
#define SIMPLER_SCOPE_GUARD PTO2_SCOPE_GUARD

using Tensor = ChipTensor;
using L0TaskArgs = CoreTaskArgs;
using L2TaskArgs = ChipTaskArgs;
using L0TaskPredicate = CoreTaskPredicate;
template <size_t MOST = 16>
using L0TaskArgsWithDeps = CoreTaskArgsWithDeps<MOST>;

using Arg = CoreTaskArgs;
using ChipStorageTaskArgs = ChipTaskArgs;
template <size_t MOST = 16>
using ArgWithDeps = CoreTaskArgsWithDeps<MOST>;

inline Tensor from_tensor_arg(Tensor tensor, bool manual_dep = false, int32_t version = 0) {
    tensor.manual_dep = manual_dep;
    tensor.version = version;
    return tensor;
}

#define LOG_ALWAYS LOG_INFO
#define LOG_INFO_V0 LOG_INFO
#define LOG_INFO_V1 LOG_INFO
#define LOG_INFO_V2 LOG_INFO
#define LOG_INFO_V3 LOG_INFO
#define LOG_INFO_V4 LOG_INFO
#define LOG_INFO_V5 LOG_INFO
#define LOG_INFO_V6 LOG_INFO
#define LOG_INFO_V7 LOG_INFO
#define LOG_INFO_V8 LOG_INFO
#define LOG_INFO_V9 LOG_INFO

#define pto2_rt_submit_task rt_submit_task
#define pto2_rt_submit_aic_task rt_submit_aic_task
#define pto2_rt_submit_aiv_task rt_submit_aiv_task
#define pto2_rt_submit_dummy_task rt_submit_dummy_task
#define pto2_rt_scope_begin rt_scope_begin
#define pto2_rt_scope_end rt_scope_end
#define pto2_rt_report_fatal rt_report_fatal
#define pto2_rt_is_fatal rt_is_fatal
#define pto2_rt_orchestration_done rt_orchestration_done
#define pto2_rt_available_cluster_count rt_available_cluster_count
#define pto2_rt_available_aiv_count rt_available_aiv_count
#define pto2_rt_submit_aiv_task_deferred rt_submit_aiv_task
