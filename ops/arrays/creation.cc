// Creating arrays (zeros, full, arange, linspace, eye, meshgrid), and copying and converting them.
#include "weir/creation.h"

#include <cmath>

#include "ops/trace/compose.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"

namespace weir {
namespace {

using ops::call;

Array filled(const char* name, double value, const core::Type& type, std::optional<Device> device,
             Site site) {
  return call({.name = name, .site = site, .device = device},
              [&] { return ops::constant(value, type); });
}

std::optional<Device> device_like(const Array& x) {
  return ops::Trace::current() == nullptr ? x.device() : std::nullopt;
}

Array filled_like(const char* name, double value, const Operand& x) {
  const core::CallerScope scope(name, x.site());
  return filled(name, value, ops::type_of(*x), device_like(*x), x.site());
}

/// The number of values from start towards stop.
std::int64_t count_steps(const Array& start, const Array& stop, const Array& step,
                         bool is_integral) {
  double count = std::ceil((stop.item<double>() - start.item<double>()) / step.item<double>());
  if (is_integral && std::isfinite(count)) {
    // Beyond 2^53 the ends are not exact as doubles, but their distance is as an integer.
    const auto distance = stop.item<std::uint64_t>() - start.item<std::uint64_t>();
    const auto exact = static_cast<double>(static_cast<std::int64_t>(distance));
    if (std::fabs(count) < 0x1p52) count = std::ceil(exact / step.item<double>());
  }
  if (step.item<double>() == 0 || !(count <= static_cast<double>(max_elements))) {
    core::fail<ValueError>("a range cannot go from ", start, " to ", stop, " in steps of ", step,
                           ".");
  }
  return static_cast<std::int64_t>(std::max(count, 0.0));
}

/// Throws a ValueError if the integers of a range would overflow in `dtype`.
void check_range_fits(const Array& start, const Array& step, std::int64_t count, DType dtype) {
  if (!is_integer(dtype)) return;
  const auto exact = [](const Array& x) {
    return is_unsigned(x.dtype()) ? static_cast<long double>(x.item<std::uint64_t>())
                                  : static_cast<long double>(x.item<std::int64_t>());
  };
  const long double first = exact(start);
  const long double last = first + exact(step) * static_cast<long double>(count - 1);
  const ops::IntegerRange range = ops::range_of(dtype);
  if (std::min(first, last) < static_cast<long double>(range.least) ||
      std::max(first, last) > static_cast<long double>(range.greatest)) {
    core::fail<ValueError>("the ", count, " values from ", start, " in steps of ", step,
                           " do not all fit in ", dtype, ".");
  }
}

}  // namespace

Array full(const Shape& shape, const Operand& value, std::optional<DType> dtype,
           std::optional<Device> device) {
  return call({.name = "full", .site = value.site(), .operands = {&value}, .device = device}, [&] {
    const Array element = ops::cast(*value, dtype.value_or(value->dtype()));
    return ops::with_weakness(ops::broadcast(element, shape), false);
  });
}

Array zeros(const Shape& shape, DType dtype, std::optional<Device> device, Site site) {
  return filled("zeros", 0, {dtype, shape}, device, site);
}

Array ones(const Shape& shape, DType dtype, std::optional<Device> device, Site site) {
  return filled("ones", 1, {dtype, shape}, device, site);
}

Array empty(const Shape& shape, DType dtype, std::optional<Device> device, Site site) {
  return filled("empty", 0, {dtype, shape}, device, site);
}

Array full_like(const Operand& x, const Operand& value, std::optional<DType> dtype) {
  const core::CallerScope scope("full_like", x.site());
  return full(x->shape(), value, dtype.value_or(x->dtype()), device_like(*x));
}

Array zeros_like(const Operand& x) { return filled_like("zeros_like", 0, x); }
Array ones_like(const Operand& x) { return filled_like("ones_like", 1, x); }
Array empty_like(const Operand& x) { return filled_like("empty_like", 0, x); }

Array arange(const Operand& start, const Operand& stop, const Operand& step,
             std::optional<DType> dtype) {
  return call({"arange", stop.site()}, [&] {
    const bool is_integral = !is_inexact(ops::common_type({*start, *stop, *step}));
    const std::int64_t count = count_steps(*start, *stop, *step, is_integral);
    if (is_integral) {
      const core::Iota iota{{step->item<std::int64_t>()}, start->item<std::int64_t>()};
      if (count > 0) check_range_fits(*start, *step, count, dtype.value_or(i64));
      return ops::cast(ops::emit(iota, {}, {i64, {count}}), dtype.value_or(i64));
    }
    return ops::cast(ops::positions({count}) * ops::cast(*step, f64) + ops::cast(*start, f64),
                     dtype.value_or(f64));
  });
}

Array arange(const Operand& stop, std::optional<DType> dtype) { return arange(0, stop, 1, dtype); }

Array linspace(const Operand& start, const Operand& stop, std::int64_t count, DType dtype) {
  return linspace(start, stop, count, LinspaceOptions{.dtype = dtype});
}

Array linspace(const Operand& start, const Operand& stop, std::int64_t count,
               const LinspaceOptions& options) {
  return call({"linspace", start.site()}, [&] {
    Shape shape = ops::broadcast_shapes(start->shape(), stop->shape());
    shape.insert(0, count);
    const Array index = ops::positions_along(shape, 0);
    const DType wide = is_complex(options.dtype) ? c128 : f64;
    const Array low = ops::cast(*start, wide);
    const Array high = ops::cast(*stop, wide);
    const std::int64_t gaps = std::max<std::int64_t>(options.endpoint ? count - 1 : count, 1);
    const Array values = where(index == gaps, high, index * ((high - low) / gaps) + low);
    return ops::cast(is_integer(options.dtype) ? floor(values) : values, options.dtype);
  });
}

Array eye(std::int64_t size, DType dtype, Site site) { return eye(size, size, 0, dtype, site); }

Array eye(std::int64_t rows, std::int64_t columns, DiagonalOffset offset, DType dtype, Site site) {
  return call({"eye", site}, [&] {
    return ops::cast(
        ops::emit(core::Iota{{-1, 1}}, {}, {i64, {rows, columns}}) == std::int64_t{offset}, dtype);
  });
}

std::vector<Array> meshgrid(const std::vector<Array>& vectors, const MeshgridOptions& options,
                            Site site) {
  const core::CallerScope scope("meshgrid", site);
  if (options.indexing != "xy" && options.indexing != "ij") {
    core::fail<ValueError>(R"(indexing is "xy" or "ij", not )", core::in_quotes(options.indexing),
                           ".");
  }
  const bool swap = options.indexing == "xy" && vectors.size() > 1;
  std::vector<Array> grids;
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    Shape shape(std::vector<int>(vectors.size(), 1));
    shape[swap && i < 2 ? 1 - i : i] = vectors[i].size();
    grids.push_back(reshape(vectors[i], shape));
  }
  return options.sparse ? grids : broadcast_arrays(grids);
}

Array copy(const Operand& x, std::optional<Device> device) {
  if (device && x->has_value() && x->device() != device) {
    const core::CallerScope scope("copy", x.site());
    return to(x, *device);
  }
  return call({.name = "copy", .site = x.site(), .operands = {&x}, .device = device},
              [&] { return *x; });
}

Array astype(const Operand& x, DType dtype) {
  const ops::Call conversion{
      .name = "astype", .site = x.site(), .operands = {&x}, .may_view = true, .is_computed = true};
  return call(conversion, [&] { return ops::cast(ops::with_weakness(*x, false), dtype); });
}

Array named(const Operand& x, const std::string& name) {
  const core::CallerScope scope("named", x.site());
  ops::Trace* trace = ops::Trace::current();
  if (const auto* owned = core::storage_if<core::Owned>(*x)) {
    owned->allocation->rename(name);
  } else if (trace != nullptr && trace->owns(*x)) {
    trace->name(*x, name);
  }
  return x.owner() != nullptr ? std::move(*x.owner()) : Array(*x);
}

}  // namespace weir
