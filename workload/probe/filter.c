#include "workload/probe/filter.h"

#include <fnmatch.h>

bool loom_filter_passes(const struct loom_call_settings *settings,
                        const struct loom_label *function)
{
    if ((function->kind == LOOM_LABEL_BUILTIN && !settings->has_c_calls) ||
        (function->kind == LOOM_LABEL_NATIVE && !settings->has_native_calls))
        return false;
    bool passes[2] = {true, true};
    LOOM_EACH(struct loom_rule, rule, settings->rules) {
        const char *text = rule->is_for_files ? function->file : function->text;
        if (text && rule->pattern && fnmatch(rule->pattern, text, 0) == 0)
            passes[rule->is_for_files != 0] = rule->includes;
    }
    return passes[0] && passes[1];
}
