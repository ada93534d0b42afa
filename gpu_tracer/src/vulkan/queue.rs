//! An in-order queue of commands, like a CUDA stream.
//!
//! Commands are submitted in batches, which are numbered from 1. A timeline semaphore has the number of the last batch
//! that has run. Command buffers, and the kernels' parameters, are reused in a ring.

use super::device::Device;
use super::memory::RawBuffer;
use crate::driver::{Error, Event, Result, downcast_event};
use ash::vk;
use gpu_allocator::MemoryLocation;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tandem_spirv::PARAMETER_BYTES;

/// A system's watchdog times each submission, so a batch is kept short.
const BATCH_COMMANDS: usize = 8;
/// Recording waits while this many batches are in flight.
const RING_BATCHES: u64 = 128;
/// The number of timed events whose times are kept.
const TIMESTAMPS: u32 = 16;

pub struct Queue {
    state: Mutex<State>,
    handle: vk::Queue,
    command_pool: vk::CommandPool,
    command_buffers: Vec<vk::CommandBuffer>,
    timeline: vk::Semaphore,
    timestamps: vk::QueryPool,
    timestamp_count: AtomicU32,
    /// A slot for each command of the ring.
    parameters: RawBuffer,
    descriptor_pool: vk::DescriptorPool,
    descriptor_layout: vk::DescriptorSetLayout,
    /// Binds `parameters` as the kernels' uniform buffer. Each dispatch selects its slot by a dynamic offset.
    descriptor_set: vk::DescriptorSet,
    /// All kernels share this layout.
    pub pipeline_layout: vk::PipelineLayout,
    pub device: Device,
}

#[derive(Default)]
struct State {
    /// The number of the last batch that was submitted.
    submitted: u64,
    /// The commands in the next batch. Its command buffer has begun unless this is 0.
    commands: usize,
    /// Once a batch is lost, no later one may run.
    failure: Option<Error>,
}

impl State {
    fn ring_index(&self) -> usize {
        ((self.submitted + 1) % RING_BATCHES) as usize
    }
}

impl Queue {
    pub fn new(device: Device) -> Result<Self> {
        let mut queue = Self {
            state: Mutex::default(),
            // SAFETY: the device was created with this queue.
            handle: unsafe { device.get_device_queue(device.capabilities.queue_family, 0) },
            command_pool: Default::default(),
            command_buffers: Vec::new(),
            timeline: Default::default(),
            timestamps: Default::default(),
            timestamp_count: AtomicU32::new(0),
            parameters: RawBuffer::default(),
            descriptor_pool: Default::default(),
            descriptor_layout: Default::default(),
            descriptor_set: Default::default(),
            pipeline_layout: Default::default(),
            device,
        };
        // After a failure, `drop` destroys whichever handles are not null.
        queue.create_ring()?;
        queue.create_descriptors()?;
        Ok(queue)
    }

    fn create_ring(&mut self) -> Result<()> {
        let device = &self.device;
        let pool = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(device.capabilities.queue_family);
        let mut timeline = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let timestamps =
            vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(TIMESTAMPS);
        // SAFETY: the structures are valid.
        unsafe {
            self.command_pool = device.create_command_pool(&pool, None)?;
            let buffers = vk::CommandBufferAllocateInfo::default().command_pool(self.command_pool);
            self.command_buffers =
                device.allocate_command_buffers(&buffers.command_buffer_count(RING_BATCHES as u32))?;
            self.timeline =
                device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut timeline), None)?;
            self.timestamps = device.create_query_pool(&timestamps, None)?;
        }
        let bytes = RING_BATCHES * (BATCH_COMMANDS * PARAMETER_BYTES) as u64;
        self.parameters = RawBuffer::new(device, bytes, MemoryLocation::CpuToGpu)?;
        Ok(())
    }

    fn create_descriptors(&mut self) -> Result<()> {
        const TYPE: vk::DescriptorType = vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC;
        let device = &self.device;
        let binding = vk::DescriptorSetLayoutBinding::default().descriptor_type(TYPE).descriptor_count(1);
        let bindings = [binding.stage_flags(vk::ShaderStageFlags::COMPUTE)];
        let sizes = [vk::DescriptorPoolSize { ty: TYPE, descriptor_count: 1 }];
        let slot =
            [vk::DescriptorBufferInfo { buffer: self.parameters.handle, offset: 0, range: PARAMETER_BYTES as u64 }];
        // SAFETY: the structures are valid, and each handle is created before it is used.
        unsafe {
            let layout = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            self.descriptor_layout = device.create_descriptor_set_layout(&layout, None)?;
            let layouts = [self.descriptor_layout];
            let layout = vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts);
            self.pipeline_layout = device.create_pipeline_layout(&layout, None)?;
            let pool = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            self.descriptor_pool = device.create_descriptor_pool(&pool, None)?;
            let set =
                vk::DescriptorSetAllocateInfo::default().descriptor_pool(self.descriptor_pool).set_layouts(&layouts);
            self.descriptor_set = device.allocate_descriptor_sets(&set)?[0];
            let write = vk::WriteDescriptorSet::default().dst_set(self.descriptor_set).descriptor_type(TYPE);
            device.update_descriptor_sets(&[write.buffer_info(&slot)], &[]);
        }
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Has `record` add a command, which runs after all earlier ones.
    pub fn record(&self, record: impl FnOnce(&Device, vk::CommandBuffer)) -> Result<()> {
        self.record_in_slot(|commands, _| record(&self.device, commands))
    }

    /// Like [`Self::record`], for a dispatch. `record` also gets [`PARAMETER_BYTES`] to write the parameters to.
    pub fn record_dispatch(&self, record: impl FnOnce(&Device, vk::CommandBuffer, *mut u8)) -> Result<()> {
        self.record_in_slot(|commands, slot| {
            let offset = slot * PARAMETER_BYTES;
            let (compute, sets) = (vk::PipelineBindPoint::COMPUTE, [self.descriptor_set]);
            // SAFETY: the command buffer is recording, and the slot is within the buffer.
            unsafe {
                self.device.cmd_bind_descriptor_sets(
                    commands,
                    compute,
                    self.pipeline_layout,
                    0,
                    &sets,
                    &[offset as u32],
                )
            };
            record(&self.device, commands, self.parameters.host_pointer().wrapping_add(offset));
        })
    }

    fn record_in_slot(&self, record: impl FnOnce(vk::CommandBuffer, usize)) -> Result<()> {
        let mut state = self.lock();
        state.failure.clone().map_or(Ok(()), Err)?;
        let commands = self.command_buffers[state.ring_index()];
        if state.commands == 0 {
            self.wait((state.submitted + 1).saturating_sub(RING_BATCHES))?;
            let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
            // SAFETY: the batch that last used this command buffer has run, and the lock guards its pool.
            unsafe { self.device.begin_command_buffer(commands, &begin)? };
        }
        let any_access = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        self.barrier(commands, vk::PipelineStageFlags::ALL_COMMANDS, any_access);
        record(commands, state.ring_index() * BATCH_COMMANDS + state.commands);
        state.commands += 1;
        if state.commands == BATCH_COMMANDS { self.submit(&mut state) } else { Ok(()) }
    }

    /// Makes everything that earlier commands have written visible to these stages.
    fn barrier(&self, commands: vk::CommandBuffer, stages: vk::PipelineStageFlags, access: vk::AccessFlags) {
        let barrier =
            vk::MemoryBarrier::default().src_access_mask(vk::AccessFlags::MEMORY_WRITE).dst_access_mask(access);
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        // SAFETY: the command buffer is recording, and the caller holds the lock.
        unsafe { self.device.cmd_pipeline_barrier(commands, all, stages, Default::default(), &[barrier], &[], &[]) };
    }

    /// Submits the next batch, unless it is empty.
    fn submit(&self, state: &mut State) -> Result<()> {
        if std::mem::take(&mut state.commands) > 0 {
            let commands = [self.command_buffers[state.ring_index()]];
            self.barrier(commands[0], vk::PipelineStageFlags::HOST, vk::AccessFlags::HOST_READ);
            let number = [state.submitted + 1];
            let timeline = [self.timeline];
            let mut signal = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&number);
            let batch = vk::SubmitInfo::default()
                .command_buffers(&commands)
                .signal_semaphores(&timeline)
                .push_next(&mut signal);
            // SAFETY: the command buffer is recording, and the lock guards the queue.
            let result = unsafe {
                (self.device.end_command_buffer(commands[0]))
                    .and_then(|()| self.device.queue_submit(self.handle, &[batch], vk::Fence::null()))
            };
            match result {
                Ok(()) => state.submitted += 1,
                Err(error) => state.failure = Some(error.into()),
            }
        }
        state.failure.clone().map_or(Ok(()), Err)
    }

    /// Submits what has been recorded. Returns the number of the last batch that will run, even after a failure.
    fn flush(&self) -> (u64, Result<()>) {
        let mut state = self.lock();
        let result = self.submit(&mut state);
        (state.submitted, result)
    }

    fn wait(&self, batch: u64) -> Result<()> {
        let (timeline, number) = ([self.timeline], [batch]);
        let wait = vk::SemaphoreWaitInfo::default().semaphores(&timeline).values(&number);
        // SAFETY: the structure is valid, and the batch has been submitted.
        Ok(unsafe { self.device.wait_semaphores(&wait, u64::MAX) }?)
    }

    pub fn synchronize(&self) -> Result<()> {
        let (batch, flushed) = self.flush();
        flushed.and(self.wait(batch))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let device = &self.device;
        // SAFETY: once the device is idle or lost, nothing uses these. Destroying a null handle does nothing.
        unsafe {
            let _ = device.device_wait_idle();
            device.destroy_command_pool(self.command_pool, None);
            device.destroy_semaphore(self.timeline, None);
            device.destroy_query_pool(self.timestamps, None);
            device.destroy_descriptor_pool(self.descriptor_pool, None);
            device.destroy_pipeline_layout(self.pipeline_layout, None);
            device.destroy_descriptor_set_layout(self.descriptor_layout, None);
            self.parameters.free(device);
        }
    }
}

/// The end of a batch.
pub struct TimelineEvent {
    batch: u64,
    /// The index of its query.
    timestamp: Option<u32>,
    queue: Arc<Queue>,
}

impl TimelineEvent {
    pub fn record(queue: &Arc<Queue>, is_timed: bool) -> Result<Self> {
        let timestamp = is_timed.then(|| queue.timestamp_count.fetch_add(1, Relaxed) % TIMESTAMPS);
        if let Some(query) = timestamp {
            // SAFETY: the query is within its pool.
            queue.record(|device, commands| unsafe {
                device.cmd_reset_query_pool(commands, queue.timestamps, query, 1);
                device.cmd_write_timestamp(commands, vk::PipelineStageFlags::BOTTOM_OF_PIPE, queue.timestamps, query);
            })?;
        }
        let (batch, flushed) = queue.flush();
        flushed.map(|()| Self { batch, timestamp, queue: queue.clone() })
    }

    fn ticks(&self) -> Result<u64> {
        let query = self.timestamp.expect("the event is timed");
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        let mut ticks = [0];
        // SAFETY: the query has been written.
        unsafe { self.queue.device.get_query_pool_results(self.queue.timestamps, query, &mut ticks, flags)? };
        Ok(ticks[0])
    }
}

impl Event for TimelineEvent {
    fn is_done(&self) -> bool {
        // SAFETY: the semaphore is alive.
        let reached = unsafe { self.queue.device.get_semaphore_counter_value(self.queue.timeline) };
        reached.ok().is_none_or(|batch| batch >= self.batch)
    }

    fn wait(&self) -> Result<()> {
        self.queue.wait(self.batch)
    }

    fn time_since(&self, earlier: &dyn Event) -> Result<Duration> {
        let capabilities = &self.queue.device.capabilities;
        let valid_bits = u64::MAX >> (64 - capabilities.timestamp_bits);
        let ticks = self.ticks()?.wrapping_sub(downcast_event::<Self>(earlier).ticks()?) & valid_bits;
        Ok(Duration::from_nanos((ticks as f64 * f64::from(capabilities.nanoseconds_per_tick)) as u64))
    }
}
