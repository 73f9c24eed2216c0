#include "headrace/report.h"

#include "report/sections.h"

namespace headrace {
namespace {

constexpr const char* kStyle = R"(
:root { color-scheme: light dark; --faint: #8884; --soft: #808891 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1120px; margin: 2em auto; padding: 0 1em;
       overflow-wrap: anywhere }
h1 { font-size: 1.6em; margin: 0 }
h2 { font-size: 1.15em; margin: 1.8em 0 .6em; border-bottom: 1px solid var(--faint) }
header p, dt, .legend, .soft { color: var(--soft) }
header p, .legend { margin: 0 }
dl { display: flex; flex-wrap: wrap; gap: .5em 3em; margin: 1.2em 0 }
dd { margin: 0; font-size: 1.4em }
.note { border-left: 3px solid #d98b00; padding-left: .7em }
.note::first-letter { text-transform: uppercase }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(330px, 100%), 1fr));
          gap: 1em 1.5em }
figure { margin: 0 }
.charts figure { max-width: 520px }
figcaption, th { font-weight: 600 }
.timeline, .table { overflow: auto }
.timeline svg { min-width: 760px }
.table { max-height: 32em; margin-top: .6em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: break-word }
td, th { text-align: left; vertical-align: top; padding: .15em 1.5em .15em 0;
         border-bottom: 1px solid var(--faint) }
#trials td:first-child { white-space: nowrap }
meter { margin-right: .6em }
pre { white-space: pre-wrap; font-size: .85em }
text { font-size: 13px; fill: var(--soft) }
.middle { text-anchor: middle }
.end { text-anchor: end }
.grid { stroke: var(--faint) }
polyline { fill: none; stroke: currentColor; stroke-width: 1.8; stroke-linejoin: round }
.branch { fill: none; stroke: currentColor; stroke-width: 2 }
.descent { stroke: var(--faint); stroke-width: 16 }
.series:hover polyline, .series:hover .branch { stroke-width: 4 }
circle, rect { fill: currentColor }
i { display: inline-block; width: .7em; height: .7em; margin-right: .5em; border-radius: 50%;
    background: currentColor }
.failure { color: #e0182d; stroke: currentColor; stroke-width: 3 }
.resize { color: #d98b00; stroke: currentColor; stroke-width: 2; stroke-dasharray: 4 2 }
.legend b { border-left: 3px solid; margin: 0 .4em 0 1em }
.legend .resize { border-left-style: dashed }
.c0 { color: #2a78c2 } .c1 { color: #e07b28 } .c2 { color: #2f9e63 } .c3 { color: #9a5fc9 }
.c4 { color: #d65a9a } .c5 { color: #1fa8b8 } .c6 { color: #94683c } .c7 { color: #a3a521 }
.grey { color: #9aa1a988 }
)";

}  // namespace

std::string report_page(const std::string& folder, const StorageOptions& storage) {
  using report::markup;
  const report::Summary summary = report::read_summary(train::RunFolder(folder, storage), storage);
  const std::string& id = summary.run.status.run_id;
  report::Html body;
  for (const std::string& warning : summary.warnings)
    body += markup(R"(<p class="note">{}.</p>)", warning);
  body += summary.search ? search_sections(*summary.search, summary.seconds)
                         : run_sections(summary.run, summary.seconds);
  return markup(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title><style>{1}</style></head>
<body><header><h1>{0}</h1><p>A Headrace {2} in {3}{5}</p></header>
{4}</body></html>
)",
                summary.path.substr(summary.path.rfind('/') + 1), report::Html{kStyle},
                summary.search ? "search" : "run", summary.path, body,
                id.empty() ? "" : ", with the id " + id)
      .source;
}

}  // namespace headrace
