//! A WGSL kernel. Its arguments are the bindings of group 0, in order, and it must use every one.

use std::ops::Range;
use std::sync::Arc;

use wgpu::{BindGroupEntry, BindingResource, BufferBinding, BufferUsages};

use super::memory::Segments;
use super::queue::Queue;
use crate::handle::driver::{Launch, Program};
use crate::{Api, Arg, Error, Result, Source, Window};

pub(super) struct Pipeline {
    queue: Arc<Queue>,
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
}

impl Pipeline {
    pub fn build(queue: &Arc<Queue>, source: &Source) -> Result<Pipeline> {
        let compile = || {
            let text = wgpu::ShaderSource::Wgsl(source.text(Api::WebGpu).into());
            let module = wgpu::ShaderModuleDescriptor { label: Some(source.entry), source: text };
            // SAFETY: whoever launches a kernel vouches that it stays inside its buffers, as on the other
            // APIs, and the kernels' loops all end.
            let module = unsafe {
                queue.device.create_shader_module_trusted(module, wgpu::ShaderRuntimeChecks::unchecked())
            };
            let pipeline = queue.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(source.entry),
                layout: None,
                module: &module,
                entry_point: Some(source.entry),
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            });
            Pipeline { queue: queue.clone(), layout: pipeline.get_bind_group_layout(0), pipeline }
        };
        queue.checked("compiling a kernel", compile, |log| Error::Compile { kernel: source.entry, log })
    }

    fn bound<'a>(&self, window: Window<'a>) -> Result<Bound<'a>> {
        let memory: &Segments = window.buffer.memory()?;
        // Allocations are rounded up, so a kernel may read whole vectors at the end.
        let range = window.start..window.end.max(window.start + 1).next_multiple_of(16);
        let copy = memory.stretches(range.clone()).nth(1).map(|_| {
            let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
            self.queue.allocate(range.len(), usage)
        });
        Ok(Bound { memory, range, copy: copy.transpose()?, written: window.written })
    }
}

/// A window, which is copied for the launch if it lies across segments.
struct Bound<'a> {
    memory: &'a Segments,
    range: Range<usize>,
    copy: Option<wgpu::Buffer>,
    written: bool,
}

impl Bound<'_> {
    fn resource(&self) -> BindingResource<'_> {
        let stretch = self.memory.stretches(self.range.clone()).next().expect("a bound range is not empty");
        let (buffer, offset) =
            self.copy.as_ref().map_or((stretch.buffer, stretch.in_buffer), |copy| (copy, 0));
        BindingResource::Buffer(BufferBinding {
            buffer,
            offset,
            size: (self.range.len() as u64).try_into().ok(),
        })
    }
}

impl Program for Pipeline {
    unsafe fn launch(&self, Launch { grid: [blocks, rows], .. }: Launch, args: &[Arg<'_>]) -> Result<()> {
        let bound = args.iter().map(|arg| arg.window().map(|window| self.bound(window)).transpose());
        let bound = bound.collect::<Result<Vec<_>>>()?;
        let copies = || bound.iter().flatten().filter_map(|bound| Some((bound, bound.copy.as_ref()?)));
        let bytes = args
            .iter()
            .find_map(|arg| if let Arg::Value(bytes) = arg { Some(*bytes) } else { None })
            .unwrap_or_default();
        self.queue.launch(bytes, |commands, value| {
            let entries: Vec<_> = (0..)
                .zip(&bound)
                .map(|(binding, bound)| BindGroupEntry {
                    binding,
                    resource: bound.as_ref().map_or_else(|| value.as_entire_binding(), Bound::resource),
                })
                .collect();
            let group = wgpu::BindGroupDescriptor { label: None, layout: &self.layout, entries: &entries };
            copies()
                .for_each(|(bound, copy)| bound.memory.gather(commands.encoder(), bound.range.clone(), copy));
            let pass = commands.pass();
            pass.set_pipeline(&self.pipeline);
            pass.set_bind_group(0, &self.queue.device.create_bind_group(&group), &[]);
            pass.dispatch_workgroups(blocks as u32, rows as u32, 1);
            for (bound, copy) in copies().filter(|(bound, _)| bound.written) {
                bound.memory.scatter(commands.encoder(), bound.range.clone(), copy);
            }
        })?;
        // Copies may be large, and are freed only once the launch is known to be done.
        if copies().next().is_some() { self.queue.finish() } else { Ok(()) }
    }
}
