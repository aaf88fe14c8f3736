#include "backends/cuda/nvidia/compiler.h"

#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "backends/cuda/nvidia/disk_cache.h"
#include "backends/cuda/nvidia/toolkit.h"
#include "core/base/caller.h"

namespace weir::cuda_backend {
namespace {

using core::cat;

#define WEIR_NVRTC_FUNCTIONS(X) \
  X(nvrtcCompileProgram)        \
  X(nvrtcCreateProgram)         \
  X(nvrtcDestroyProgram)        \
  X(nvrtcGetCUBIN)              \
  X(nvrtcGetCUBINSize)          \
  X(nvrtcGetErrorString)        \
  X(nvrtcGetNumSupportedArchs)  \
  X(nvrtcGetPTX)                \
  X(nvrtcGetPTXSize)            \
  X(nvrtcGetProgramLog)         \
  X(nvrtcGetProgramLogSize)     \
  X(nvrtcGetSupportedArchs)     \
  X(nvrtcVersion)

struct Nvrtc {
#define WEIR_MEMBER(name) decltype(&::name) name = nullptr;  // NOLINT(*-macro-parentheses)
  WEIR_NVRTC_FUNCTIONS(WEIR_MEMBER)
#undef WEIR_MEMBER
  std::string version;
  std::vector<int> capabilities;

  Nvrtc() {
    const SharedLibrary library("NVRTC", "WEIR_NVRTC", toolkit_paths("libnvrtc.so.13"));
#define WEIR_FIND(name) library.find(name, #name);
    WEIR_NVRTC_FUNCTIONS(WEIR_FIND)
#undef WEIR_FIND
    int major = 0, minor = 0, count = 0;
    check(nvrtcVersion(&major, &minor));
    version = cat(major, '.', minor);
    // NVRTC opens its builtins library by bare name and does not search its own folder, so load
    // that library here.
    const auto folder = library.file_of("nvrtcVersion").parent_path();
    (void)dlopen((folder / ("libnvrtc-builtins.so." + version)).c_str(), RTLD_NOW | RTLD_LOCAL);
    check(nvrtcGetNumSupportedArchs(&count));
    capabilities.resize(count);
    check(nvrtcGetSupportedArchs(capabilities.data()));
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS)
      core::fail<DeviceError>("NVRTC failed with ", nvrtcGetErrorString(result), ".");
  }

  bool knows(int capability) const { return std::ranges::count(capabilities, capability) > 0; }

  std::vector<std::string> options(int capability) const {
    // NVRTC's own cache would start the driver, and contracting into FMAs would change the
    // rounding.
    std::vector<std::string> all{knows(capability) ? cat("--gpu-architecture=sm_", capability)
                                                   : "--gpu-architecture=compute_80",
                                 "--std=c++20",
                                 "--device-as-default-execution-space",
                                 "--fmad=false",
                                 "--no-cache",
                                 "--minimal",
                                 "--disable-warnings",
                                 "--ptxas-options=--verbose"};
    // In these releases, base address strength reduction may add an offset twice to an address in
    // an unrolled loop. The switch that disables it is undocumented, so other releases do not get
    // it.
    if (version == "13.0" || version == "13.1") {
      all.insert(all.end(), {"-Xnvvm=-Xllc", "-Xnvvm=-do-base-address-strength-reduce=0"});
    }
    return all;
  }
};

const Nvrtc& nvrtc() {
  static const auto* const loaded = new Nvrtc;
  return *loaded;
}

class ImagesInUse {
 public:
  std::shared_ptr<const Image> find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    for (const std::weak_ptr<const Image>& known : images_) {
      if (auto image = known.lock(); image && image->key == key) return image;
    }
    return nullptr;
  }

  void add(const std::shared_ptr<const Image>& image) {
    const std::lock_guard lock(mutex_);
    std::erase_if(images_, [](const auto& known) { return known.expired(); });
    images_.push_back(image);
  }

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<const Image>> images_;
};

}  // namespace

void check_compiler(int capability) {
  if (!nvrtc().knows(capability) && capability < 80) {
    core::fail<DeviceError>("the GPU has compute capability ", capability / 10, ".",
                            capability % 10, ", which NVRTC ", nvrtc().version,
                            " does not compile for.");
  }
}

Compiled compile(const std::string& source, int capability) {
  const Nvrtc& api = nvrtc();
  nvrtcProgram program = nullptr;
  api.check(api.nvrtcCreateProgram(&program, source.c_str(), "weir.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(
      &program, api.nvrtcDestroyProgram);
  const auto fetch = [&](auto get_size, auto get) {
    std::size_t size = 0;
    api.check(get_size(program, &size));
    std::string bytes(size, '\0');
    api.check(get(program, bytes.data()));
    return bytes;
  };
  const std::vector<std::string> options = api.options(capability);
  std::vector<const char*> pointers(options.size());
  std::ranges::transform(options, pointers.begin(), &std::string::c_str);
  const nvrtcResult result =
      api.nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data());
  std::string log = fetch(api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
  log.erase(std::min(log.find('\0'), log.size()));
  if (result == NVRTC_ERROR_COMPILATION) {
    core::fail<InternalError>("a bug in weir: NVRTC rejected the generated code.\n",
                              log.substr(0, 4000));
  }
  api.check(result);
  return {api.knows(capability) ? fetch(api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
                                : fetch(api.nvrtcGetPTXSize, api.nvrtcGetPTX),
          std::move(log)};
}

std::shared_ptr<const Image> cached_image(const std::string& source, int capability) {
  std::string key = nvrtc().version;
  for (const std::string& option : nvrtc().options(capability)) key += ' ' + option;
  key += '\n' + source;
  static auto* const in_use = new ImagesInUse;
  if (auto image = in_use->find(key)) return image;
  static auto* const cache = new DiskCache(DiskCache::from_environment());
  std::optional<std::string> bytes = cache->find(key);
  if (!bytes) cache->keep(key, bytes.emplace(compile(source, capability).image));
  auto image = std::make_shared<const Image>(Image{std::move(key), std::move(*bytes)});
  in_use->add(image);
  return image;
}

}  // namespace weir::cuda_backend
